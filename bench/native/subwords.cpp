// Splits each line of a file into subwords, on one thread: bench_subwords FOLDER FILE

#include <cstdio>
#include <ctime>
#include <fstream>

#include "plait/text/subwords/subwords.h"

namespace {

template <class Work>
double cpu_seconds(const Work& work) {
  const std::clock_t start = std::clock();
  work();
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

}  // namespace

int main(int count, char** arguments) {
  using plait::text::Subwords;
  if (count != 3) {
    std::fputs("usage: bench_subwords FOLDER FILE\n", stderr);
    return 2;
  }
  std::vector<std::string> lines;
  std::ifstream file(arguments[2]);
  for (std::string line; std::getline(file, line);) lines.push_back(line);

  const Subwords subwords = Subwords::read(arguments[1]);
  const std::string stored = subwords.to_bytes();
  const double opening = cpu_seconds([&] { Subwords::from_bytes(stored, "the stored form"); });

  size_t total = 0;
  std::vector<plait::text::Piece> pieces;
  const double splitting = cpu_seconds([&] {
    for (const std::string& line : lines) {
      pieces.clear();
      subwords.split(line, pieces);
      total += pieces.size();
    }
  });
  std::printf("{\"pieces\": %zu, \"seconds\": %g, \"opening_seconds\": %g, \"stored_bytes\": %zu}\n", total,
              splitting, opening, stored.size());
}
