// Kernels whose values come from the user: a matrix, a Python callable or a compiled function.
#include "base/buffer.hpp"
#include "kernel/kernels.hpp"

namespace fastsvm {
namespace {

using Kind = KernelSpec::Kind;

// Rows as dense float64, for a compiled function.
Buffer<double> densify(Rows rows) {
  const Index columns = rows.matrix->columns;
  Buffer<double> dense(rows.size() * columns, 0.0);
  rows.matrix->visit([&](const auto& x) {
    for (Index i = 0; i < rows.size(); ++i) {
      x.for_row(rows.index[i], [&](Index j, double value) { dense[i * columns + j] = value; });
    }
  });
  return dense;
}

class SuppliedPage : public Page<double> {
 public:
  SuppliedPage(const KernelSpec& spec, Rows rows) : spec_(spec), rows_(rows) {}

  void compute(const Chunk& chunk, Index first, simd::Tile<double> tile) const override {
    const Rows targets = rows_.part(first, tile.width), sources = chunk.rows;
    const auto fill = [&](Index t, auto value_of) {
      for (Index s = 0; s < tile.count; ++s) tile.rows[s][tile.column + t] = value_of(s);
    };
    if (spec_.kind == Kind::callable) {
      Buffer<double> block(targets.size() * tile.count);
      spec_.block(targets, sources, block.data());
      for (Index t = 0; t < tile.width; ++t) {
        fill(t, [&](Index s) { return block[t * tile.count + s]; });
      }
    } else if (spec_.kind == Kind::compiled) {
      const Index size = targets.matrix->columns;
      for (Index s = 0; s < tile.count; s += rows_at_once(size)) {
        const Rows some = sources.part(s, rows_at_once(size));
        const Buffer<double> z = densify(some);
        for (Index t = 0; t < tile.width; ++t) {
          const Buffer<double> x = densify(targets.part(t, 1));
          for (Index k = 0; k < some.size(); ++k) {
            tile.rows[s + k][tile.column + t] =
                spec_.pointwise(x.data(), z.data() + k * size, size, spec_.parameters.data());
          }
        }
      }
    } else {
      targets.matrix->visit([&]<class View>(const View& k) {
        if constexpr (!View::sparse) {
          // A training matrix is symmetric, and reading it along the source's row is quicker.
          if (targets.matrix == sources.matrix && k.column_stride < k.row_stride) {
            for (Index s = 0; s < tile.count; ++s) {
              for (Index t = 0; t < tile.width; ++t) {
                tile.rows[s][tile.column + t] = k.at(sources.index[s], targets.index[t]);
              }
            }
            return;
          }
          for (Index t = 0; t < tile.width; ++t) {
            fill(t, [&](Index s) { return k.at(targets.index[t], sources.index[s]); });
          }
        }
      });
    }
    for (Index t = tile.width; t % kRowPadding != 0; ++t) fill(t, [](Index) { return 0.0; });
  }

 private:
  static Index rows_at_once(Index columns) { return (Index{1} << 17) / (columns + 1) + 1; }

  const KernelSpec& spec_;
  const Rows rows_;
};

class SuppliedKernel : public Kernel<double> {
 public:
  SuppliedKernel(const KernelSpec& spec, Index columns) : spec_(spec) {
    // A precomputed matrix is its own cache, so it is priced below what a cache would save.
    if (spec.kind == Kind::precomputed) costs = {0.9, 1, 1, 1024, true};
    if (spec.kind == Kind::callable) costs = {50, 1, 1, 4096, true};
    if (spec.kind == Kind::compiled) costs = {5.0 + static_cast<double>(columns), 1, 1, 256, true};
  }

  std::unique_ptr<Chunk> chunk(Rows rows) const override { return std::make_unique<Chunk>(rows); }
  std::unique_ptr<Page<double>> page(Rows rows) const override {
    return std::make_unique<SuppliedPage>(spec_, rows);
  }

 private:
  const KernelSpec& spec_;
};

}  // namespace

std::unique_ptr<Kernel<double>> make_supplied_kernel(const KernelSpec& spec, Index columns) {
  return std::make_unique<SuppliedKernel>(spec, columns);
}

}  // namespace fastsvm
