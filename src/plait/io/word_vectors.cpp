#include "plait/io/word_vectors.h"

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "plait/core/format.h"
#include "plait/io/limits.h"
#include "plait/io/line_reader.h"
#include "plait/io/number.h"
#include "plait/io/text.h"

namespace plait::io {
namespace {

// The numbers of this many first lines are read even if their words are not wanted, to judge the file.
constexpr int64_t kLinesAlwaysRead = 100;
// After this many bad lines, a file that is mostly bad is not read to its end.
constexpr int64_t kEnoughBadLines = 1000;

// Of a trimmed line that is not empty. It has no branches, as most lines of a large file need nothing more.
int64_t count_fields(std::string_view line) {
  int64_t fields = 1;
  for (size_t i = 1; i < line.size(); ++i)
    fields += static_cast<int>(is_blank(line[i - 1]) > is_blank(line[i]));
  return fields;
}

std::optional<int64_t> parse_size(std::string_view text) {
  const std::optional<int64_t> size = parse_integer(text);
  return size >= 0 ? size : std::nullopt;
}

class VectorReader {
 public:
  explicit VectorReader(const std::filesystem::path& path) : reader_(path) {}

  WordVectors read(const std::function<bool(std::string_view)>& wanted) {
    std::string problem;
    for (std::string_view line; reader_.next(line, problem);) {
      // A line that is too long to be given may never end.
      if (line.empty() && !problem.empty()) reader_.reject(problem);
      line = trimmed(line);
      if (line.empty() || (width_ == 0 && read_sizes(line, problem))) continue;
      if (problem.empty()) problem = read_entry(line, wanted);
      if (!problem.empty()) skip(problem);
    }
    require_mostly_readable();
    const int64_t lines = found_.listed + found_.skipped;
    if (declared_ && (*declared_ < lines || (*declared_ > 0 && lines == 0))) {
      fail<FileError>("{}: the first line declares {}, but the file holds {}", reader_.name(),
                      counted(*declared_, "vector"), with_commas(lines));
    }
    found_.missing = declared_.value_or(lines) - lines;
    if (found_.listed == 0)
      fail<FileError>("{}: the file is empty; expected a word and its numbers on each line", reader_.name());
    found_.values = asarray(values_, {found_.words.size(), width_});
    return std::move(found_);
  }

 private:
  // Takes the width from the first line. True if that holds the two sizes, and so no vector.
  bool read_sizes(std::string_view line, const std::string& problem) {
    width_ = count_fields(line) - 1;
    const std::optional<int64_t> count = parse_size(take_word(line));
    if (const std::optional<int64_t> width = parse_size(trimmed(line)); count && width) {
      declared_ = count;
      width_ = *width;
    }
    if (width_ < 1 || width_ > kMaxVectorWidth) {
      if (!problem.empty()) reader_.reject(problem);
      reader_.reject(
          formatted("expected a word and then from 1 to {} numbers, with spaces between them, got {}",
                    with_commas(kMaxVectorWidth), counted(width_, "number")));
    }
    return declared_.has_value();
  }

  // Returns what is wrong with the line, if anything.
  std::string read_entry(std::string_view line, const std::function<bool(std::string_view)>& wanted) {
    const int64_t numbers = count_fields(line) - 1;
    const std::optional<std::string_view> entry = take_entry(line, numbers);
    if (!entry) {
      return formatted("expected a word and {}, as the first line sets, got {}", counted(width_, "number"),
                       with_commas(numbers));
    }
    // Its last number may have lost digits.
    if (!reader_.had_line_end() && found_.listed > 0 && declared_ > found_.listed + found_.skipped + 1)
      return "the file ends within this line";
    const std::string word = composed(*entry);
    const bool is_wanted = !wanted || wanted(word);
    if (is_wanted || found_.listed < kLinesAlwaysRead) {
      if (std::string problem = read_numbers(line); !problem.empty()) return problem;
    }
    ++found_.listed;
    if (!is_wanted) return {};
    if (const int32_t next_id = found_.words.size(); found_.words.add(word) == next_id) {
      values_.insert(values_.end(), row_.begin(), row_.end());
    } else {
      ++found_.repeated;
    }
    return {};
  }

  // Removes the word from the line. It may hold spaces, as some of GloVe's do, but no number after one.
  std::optional<std::string_view> take_entry(std::string_view& line, int64_t numbers) const {
    const std::string_view whole = line;
    bool fits = numbers >= width_;
    take_word(line);
    for (int64_t extra = numbers - width_; extra > 0 && fits; --extra) fits = !parse_float(take_word(line));
    return fits ? std::optional(whole.substr(0, whole.size() - line.size())) : std::nullopt;
  }

  std::string read_numbers(std::string_view line) {
    row_.resize(width_);
    for (float& value : row_) {
      const std::string_view text = take_word(line);
      const std::optional<float> number = parse_float(text);
      if (!number) return formatted("expected a finite number such as -0.25, got {}", in_quotes(text));
      value = *number;
    }
    return {};
  }

  void skip(const std::string& problem) {
    if (++found_.skipped == 1) first_problem_ = {reader_.line_number(), problem};
    is_cut_ = !reader_.had_line_end() && found_.listed > 0;
    if (found_.skipped >= kEnoughBadLines) require_mostly_readable();
  }

  void require_mostly_readable() const {
    const int64_t bad = found_.skipped - (is_cut_ ? 1 : 0);
    if (bad > 0 && bad >= found_.listed)
      reject_line(reader_.name(), first_problem_.first, first_problem_.second);
  }

  LineReader reader_;
  int64_t width_ = 0;
  std::optional<int64_t> declared_;
  std::vector<float> values_;
  std::vector<float> row_;
  std::pair<int64_t, std::string> first_problem_;  // with its line
  bool is_cut_ = false;
  WordVectors found_;
};

}  // namespace

WordVectors read_word_vectors(const std::filesystem::path& path,
                              const std::function<bool(std::string_view word)>& wanted) {
  if (const std::string extension = extension_of(path); extension == ".bin" || extension == ".zip") {
    fail<FileError>("{}: expected word vectors as plain text; unpack the file, or use its .txt or .vec form",
                    path.string());
  }
  return VectorReader(path).read(wanted);
}

}  // namespace plait::io
