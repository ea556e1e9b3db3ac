#include "common.hpp"
#include "io/svmlight_reader.hpp"

// Damaged text is refused or gives a valid matrix, and nothing is read past its end.
void check_parser() {
  const std::string_view clean = "+1 1:0.5 3:-1e-3 # note\r\n\n-1 qid:7 9:2 2:.25\n0.2 12345:1e10";
  const std::string_view letters = "0123456789:.eE+- \t\r\n#,qn\xff";
  std::mt19937_64 engine(0);
  Team team(1);
  int refused = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    std::vector<char> text(clean.begin(), trial ? clean.end() - engine() % 20 : clean.end());
    for (int k = 0; k < trial % 4; ++k) {
      text[engine() % text.size()] = letters[engine() % letters.size()];
    }
    text.push_back('\n');
    text.shrink_to_fit();  // so that a sanitizer sees any overrun
    io::SvmlightReader<double> reader({}, false, 0);
    try {
      reader.append({text.data(), text.size()}, team);
    } catch (const std::invalid_argument&) {
      expect(trial > 0, "clean text is read", "parser");
      ++refused;
      continue;
    }
    expect(trial > 0 || (reader.size.rows == 3 && reader.values[2] == 0.25), "values", "parser");
    for (Index i = 0; i < reader.size.rows; ++i) {
      for (Index k = reader.offsets[i], last = -1; k < reader.offsets[i + 1]; ++k) {
        expect(reader.columns[k] > last && reader.columns[k] < reader.width, "columns", "parser");
        last = reader.columns[k];
      }
    }
  }
  expect(refused > 500 && refused < 2900, "both outcomes occur", "parser");
}
