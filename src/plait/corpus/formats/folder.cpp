// A folder with the tokens in seq.in, and beside it the tags in seq.out, the intents in label, or both.

#include <optional>
#include <system_error>
#include <utility>

#include "plait/core/format.h"
#include "plait/corpus/formats/formats.h"
#include "plait/corpus/parts/names.h"
#include "plait/corpus/parts/tags.h"
#include "plait/corpus/parts/values.h"
#include "plait/io/text.h"

namespace plait::corpus {
namespace {

namespace fs = std::filesystem;
using SpellingPointer = std::shared_ptr<const TagSpelling>;

constexpr int64_t kSampleLines = 5000;
constexpr size_t kMostSampledTags = 2000;

bool is_there(const fs::path& path) {
  std::error_code error;
  return fs::exists(fs::symlink_status(path, error));
}

fs::path file_in(const fs::path& folder, const std::string& name) {
  return is_there(folder / name) || !is_there(folder / (name + ".gz")) ? folder / name
                                                                       : folder / (name + ".gz");
}

// The lines of a file, without the blank ones at either end.
struct Extent {
  io::Place start;
  int64_t lines = 0;
};

Extent extent_of(const fs::path& path) {
  io::LineReader reader(path);
  Extent extent;
  for (std::string_view line; reader.next(line);) {
    if (!io::trimmed(line).empty()) extent.lines = reader.line_number() - extent.start.lines;
    if (extent.lines == 0) extent.start = reader.place();
  }
  return extent;
}

// A file of labels beside the tokens, which may be absent. It is read line for line with them.
class LabelFile {
 public:
  LabelFile(fs::path path, const io::Place& place, bool is_wanted)
      : path_(std::move(path)), place_(place), exists_(is_wanted && is_there(path_)) {}

  bool exists() const { return exists_; }
  const io::Place& place() const { return place_; }

  void find_start(const Extent& tokens, const std::string& tokens_name) {
    if (!exists_) return;
    const Extent own = extent_of(path_);
    place_ = own.start;
    if (own.lines == tokens.lines) return;
    fail<FileError>("{}: expected {}, as in {}, but found {}", path_.string(),
                    io::counted(tokens.lines, "line"), tokens_name, io::with_commas(own.lines));
  }

  TagSet first_words() const {
    TagSet words;
    if (!exists_) return words;
    io::LineReader reader(path_);
    for (std::string_view line; reader.line_number() < kSampleLines && reader.next(line);) {
      for (std::string_view word = io::take_word(line); !word.empty() && words.size() < kMostSampledTags;
           word = io::take_word(line)) {
        if (!words.contains(word)) words.emplace(word);
      }
    }
    return words;
  }

  // The line that goes with the last one of `tokens`. It is valid until the next call.
  std::string_view next(const io::LineReader& tokens, bool blank) {
    std::string_view line;
    if (!exists_) return line;
    if (!reader_) reader_.emplace(path_, place_);
    line = reader_->next(line) ? io::trimmed(line) : "";
    place_ = reader_->place();
    if (line.empty() != blank)
      reader_->reject(
          formatted("only one of this line and line {} of {} is blank", tokens.line_number(), tokens.name()));
    return line;
  }

 private:
  fs::path path_;
  io::Place place_;
  bool exists_;
  std::optional<io::LineReader> reader_;
};

class FolderReader final : public BasicReader {
 public:
  explicit FolderReader(const Source& source)
      : BasicReader(source),
        tags_(file_in(source.head.path, "seq.out"), source.start.tags,
              field_of(options_, "tags") != kNoField),
        intents_(file_in(source.head.path, "label"), source.start.intents,
                 field_of(options_, "intent") != kNoField) {
    move_to_file(tokens_file_of(source.head.path).string());
    io::Place start = source.start.place;
    if (const auto* known = std::any_cast<SpellingPointer>(&source.start.layout)) {
      spelling_ = *known;
    } else {
      // A missing line is best told by the counts, before it pairs sentences with the wrong labels.
      const Extent extent = extent_of(file());
      start = extent.start;
      for (LabelFile* labels : {&tags_, &intents_}) labels->find_start(extent, file());
      spelling_ = std::make_shared<TagSpelling>(tags_.first_words(), options_.tag_names);
    }
    if (!tags_.exists() && !intents_.exists())
      fail<FileError>("{}: expected seq.out or label beside it", file());
    tokens_.emplace(fs::path(file()), start);
    Account account;
    spelling_->tell(account);
    remarks_.add(source.head.path.string(), account);
  }

 private:
  bool read(Record& record) override {
    data::LabelledSentence& sentence = record.sentence;
    for (std::string_view line; tokens_->next(line);) {
      const bool blank = io::trimmed(line).empty();
      const std::string_view tags = tags_.next(*tokens_, blank);
      const std::string_view intent = intents_.next(*tokens_, blank);
      if (blank) continue;
      move_to(tokens_->line_number());
      record.more.clear();
      sentence = {.tokens = std::move(sentence.tokens),
                  .tags = tags_.exists() ? std::move(sentence.tags) : std::nullopt};
      split_words(line, sentence.tokens);
      if (tags_.exists()) {
        split_words(tags, sentence.tags ? *sentence.tags : sentence.tags.emplace());
        for (std::string& tag : *sentence.tags) spelling_->respell(tag);
      }
      if (intents_.exists()) sentence.intent = intent_named(intent, options_.intent_names);
      return true;
    }
    return false;
  }

  void mark(io::Bookmark& bookmark) const override {
    bookmark.format = format_;
    bookmark.place = tokens_->place();
    bookmark.tags = tags_.place();
    bookmark.intents = intents_.place();
    bookmark.layout = spelling_;
  }

  LabelFile tags_, intents_;
  std::optional<io::LineReader> tokens_;
  SpellingPointer spelling_;
};

}  // namespace

fs::path tokens_file_of(const fs::path& folder) { return file_in(folder, "seq.in"); }

std::vector<fs::path> files_of_folder(const fs::path& folder) {
  return {tokens_file_of(folder), file_in(folder, "seq.out"), file_in(folder, "label")};
}

bool is_folder(const Head& head, const ReadOptions& /*options*/) { return head.is_folder; }

std::unique_ptr<Reader> open_folder(Source& source) {
  if (source.head.is_folder && !is_there(tokens_file_of(source.head.path))) {
    fail<FileError>(
        "{}: expected a folder with seq.in, or with Rasa's NLU files; else name the corpus's own file",
        source.head.path.string());
  }
  return std::make_unique<FolderReader>(source);
}

}  // namespace plait::corpus
