#include "plait/corpus/parts/remarks.h"

#include "plait/core/format.h"
#include "plait/io/text.h"

namespace plait::corpus {
namespace {

// A problem may name a key, and a file may have new keys on every line.
constexpr size_t kMostTallies = 100;

}  // namespace

void Remarks::note(std::string_view file, std::string_view text) {
  whole_.notes.push_back(formatted("{}: {}", file, text));
}

void Remarks::warn(std::string_view file, std::string_view text) {
  whole_.warnings.push_back(formatted("{}: {}", file, text));
}

void Remarks::add(std::string_view file, const Account& account) {
  for (const std::string& text : account.notes) note(file, text);
  for (const std::string& text : account.warnings) warn(file, text);
}

void Remarks::warn(std::string_view file, int64_t line, std::string_view problem) {
  auto place = places_.find(problem);
  if (place == places_.end()) {
    if (tallies_.size() == kMostTallies) return;
    place = places_.emplace(problem, tallies_.size()).first;
    tallies_.push_back({formatted("{}:{}: {}", file, line, problem)});
  }
  ++tallies_[place->second].count;
}

void Remarks::add_to(Findings& findings) const {
  findings.notes.insert(findings.notes.end(), whole_.notes.begin(), whole_.notes.end());
  findings.warnings.insert(findings.warnings.end(), whole_.warnings.begin(), whole_.warnings.end());
  for (const auto& [first, count] : tallies_)
    findings.warnings.push_back(count == 1 ? first
                                           : formatted("{} ({} in all)", first, io::with_commas(count)));
}

std::string enumerated(const std::vector<std::string>& parts) {
  std::string text;
  for (size_t i = 0; i < parts.size(); ++i)
    text += (i == 0 ? "" : i + 1 == parts.size() ? " and " : ", ") + parts[i];
  return text;
}

}  // namespace plait::corpus
