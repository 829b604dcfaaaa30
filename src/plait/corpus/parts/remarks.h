#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "plait/corpus/reader.h"

namespace plait::corpus {

// What is told of a file as a whole, without its name.
struct Account {
  std::vector<std::string> notes, warnings;
};

// Gathers what a reader has to tell. What happens on many lines is told once, with the first and a count.
class Remarks {
 public:
  void note(std::string_view file, std::string_view text);
  void warn(std::string_view file, std::string_view text);
  void add(std::string_view file, const Account& account);
  void warn(std::string_view file, int64_t line, std::string_view problem);

  void add_to(Findings& findings) const;

 private:
  struct Tally {
    std::string first;
    int64_t count = 0;
  };

  Account whole_;
  std::vector<Tally> tallies_;
  std::map<std::string, size_t, std::less<>> places_;  // of each problem among the tallies
};

// As in "a", "a and b" or "a, b and c".
std::string enumerated(const std::vector<std::string>& parts);

}  // namespace plait::corpus
