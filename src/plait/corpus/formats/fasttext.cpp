// fastText's lines: a text, with any number of words such as "__label__music" in it.

#include <algorithm>
#include <utility>

#include "plait/corpus/formats/formats.h"
#include "plait/corpus/parts/tags.h"
#include "plait/io/text.h"

namespace plait::corpus {
namespace {

constexpr std::string_view kPrefix = "__label__";

class FastTextReader final : public BasicReader {
 public:
  explicit FastTextReader(Source& source) : BasicReader(source), lines_(source.take_lines()) {}

 private:
  bool read(Record& record) override {
    for (std::string_view line; lines_.next(line);) {
      if (io::trimmed(line).empty()) continue;
      move_to(lines_.line_number());
      std::string text, intents;
      for (std::string_view word = io::take_word(line); !word.empty(); word = io::take_word(line)) {
        if (word.starts_with(kPrefix) && word.size() > kPrefix.size()) {
          intents.append(intents.empty() ? "" : "#")
              .append(intent_named(word.substr(kPrefix.size()), options_.intent_names));
        } else {
          text.append(text.empty() ? "" : " ").append(word);
        }
      }
      if (text.empty() || intents.empty()) {
        warn(text.empty() ? "a record without text is skipped" : "a record without labels is skipped");
        continue;
      }
      record = {{.text = std::move(text), .intent = std::move(intents)}};
      return true;
    }
    return false;
  }

  void mark(io::Bookmark& bookmark) const override {
    bookmark.format = format_;
    bookmark.place = lines_.place();
  }

  io::LineReader lines_;
};

bool has_label(std::string_view line) {
  for (std::string_view word = io::take_word(line); !word.empty(); word = io::take_word(line)) {
    // With a comma in it, it is the first cell of a table.
    if (word.starts_with(kPrefix) && word.find(',') == std::string_view::npos) return true;
  }
  return false;
}

}  // namespace

bool is_fasttext(const Head& head, const ReadOptions& /*options*/) {
  constexpr size_t kLines = 20;
  const std::vector<std::string_view> lines = head.lines(kLines);
  return lines.empty() ? head.text().starts_with(kPrefix)
                       : 2 * std::ranges::count_if(lines, has_label) >= std::ssize(lines);
}

std::unique_ptr<Reader> open_fasttext(Source& source) { return std::make_unique<FastTextReader>(source); }

}  // namespace plait::corpus
