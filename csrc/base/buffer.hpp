#pragma once

#include <algorithm>
#include <cstddef>
#include <new>
#include <type_traits>
#include <utility>

#include "base/types.hpp"

namespace fastsvm {

// Memory aligned for any SIMD level. Large requests ask for huge pages, which are several times
// cheaper to touch first, and go back to the system when released.
void* allocate(std::size_t bytes);
void release(void* memory, std::size_t bytes) noexcept;

// An aligned array that, unlike std::vector, does not touch its memory unless given a value.
template <class T>
class Buffer {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  Buffer() = default;
  explicit Buffer(Index size) : size_(size) {
    if (size < 0 || size > std::numeric_limits<Index>::max() / Index{2 * sizeof(T)}) {
      throw std::bad_alloc();
    }
    if (size > 0) data_ = static_cast<T*>(allocate(size * sizeof(T)));
  }
  Buffer(Index size, T value) : Buffer(size) { std::fill_n(data_, size, value); }
  Buffer(Buffer&& other) noexcept { *this = std::move(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Buffer() {
    if (data_) release(data_, size_ * sizeof(T));
  }

  // Makes room for `size` elements. The contents are lost if the array has to grow.
  void make_room(Index size) {
    if (size <= size_) return;
    *this = Buffer();
    *this = Buffer(size);
  }

  Index size() const { return size_; }
  T* data() { return data_; }
  const T* data() const { return data_; }
  T* begin() { return data_; }
  const T* begin() const { return data_; }
  T* end() { return data_ + size_; }
  const T* end() const { return data_ + size_; }
  T& operator[](Index i) { return data_[i]; }
  const T& operator[](Index i) const { return data_[i]; }

 private:
  T* data_ = nullptr;
  Index size_ = 0;
};

}  // namespace fastsvm
