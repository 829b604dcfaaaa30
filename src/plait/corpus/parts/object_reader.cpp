#include "plait/corpus/parts/object_reader.h"

#include <algorithm>
#include <array>
#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include "plait/core/format.h"
#include "plait/corpus/parts/markup.h"
#include "plait/corpus/parts/object_parser.h"
#include "plait/corpus/parts/values.h"
#include "plait/io/json.h"
#include "plait/io/text.h"

namespace plait::corpus {
namespace {

using SchemaPointer = std::shared_ptr<const Schema>;

constexpr size_t kSampleObjects = 2000;
constexpr int64_t kSampleBytes = int64_t{1} << 20;

class ObjectReader final : public BasicReader {
 public:
  ObjectReader(const Source& source, std::unique_ptr<Items> items, const Tool& tool)
      : BasicReader(source, tool.unit), items_(std::move(items)), tool_(tool), place_(items_->place()) {
    const auto* known = std::any_cast<SchemaPointer>(&source.start.layout);
    schema_ = known != nullptr ? *known : located([&] { return survey(); });
    parser_.emplace(*schema_, options_, entities_);
    remarks_.add(file(), schema_->account);
    for (const auto& [key, role] : schema_->roles) {
      if (role == Role::text || role == Role::tokens || role == Role::markup) word_keys_.push_back(key);
      has_labels_ = has_labels_ || (role != Role::text && role != Role::tokens && role != Role::none);
    }
  }

 private:
  struct Item {
    io::Value object;
    int64_t line = 0;
    io::Place end;
  };

  // Plait's own files are held to their rules. Exports and spreadsheets have rows that nobody labelled.
  bool is_lenient() const { return tool_.keys != Schema::Keys::json; }
  bool is_table() const { return tool_.keys == Schema::Keys::header || tool_.keys == Schema::Keys::numbers; }

  bool fetch(Item& item) {
    while (items_->next(item.object)) {
      move_to(item.line = items_->line());
      item.end = items_->place();
      if (tool_.prepare != nullptr && !tool_.prepare(item.object, options_, warn_)) continue;
      require_object(item.object);
      return true;
    }
    return false;
  }

  SchemaPointer survey() {
    std::vector<const io::Value*> objects;
    for (Item item; objects.size() < kSampleObjects && item.end.bytes < kSampleBytes && fetch(item);)
      objects.push_back(
          &sample_.emplace_back(Item{std::exchange(item.object, {}), item.line, item.end}).object);
    if (sample_.empty() && items_->line() > 0 && !tool_.without_examples.empty())
      fail("{}", tool_.without_examples);
    if (!sample_.empty()) move_to(sample_.front().line);
    return std::make_shared<Schema>(find_schema(objects, tool_.keys, options_));
  }

  bool read(Record& record) override {
    record.more.clear();
    data::LabelledSentence& sentence = record.sentence;
    for (Item item; take(item);) {
      move_to(item.line);
      place_ = item.end;
      if (is_lenient() && lacks_words(item.object)) {
        warn("a record without text is skipped");
        continue;
      }
      parser_->parse(item.object, item.line, sentence);
      for (const std::string& key : parser_->unused_keys())
        warn(formatted("the key {} looks like labels, and is not used", io::in_quotes(key)));
      if (parser_->has_read_markup() && has_mistyped_markup(sentence.text)) warn(kMistypedMarkup);
      if (is_lenient() && schema_->has_entities && !sentence.tags && !sentence.entities)
        sentence.entities.emplace();
      if (sentence.entities && (is_lenient() || !parser_->has_own_entities()))
        keep_longest(*sentence.entities);
      if (!is_lenient() || sentence.tags || sentence.entities || sentence.intent) return true;
      if (!has_labels_ && !schema_->has_markup_in_text)
        fail("found no labels; --fields names them, as in --fields {}",
             is_table() ? "text=1,intent=2" : "intent=KEY or --fields entities=KEY");
      warn("a record without labels is skipped");
    }
    Account account;
    items_->tell(account);
    remarks_.add(file(), account);
    return false;
  }

  bool take(Item& item) {
    if (sample_.empty()) return fetch(item);
    item = std::move(sample_.front());
    sample_.pop_front();
    return true;
  }

  bool lacks_words(const io::Value& object) const {
    return !word_keys_.empty() && std::ranges::all_of(word_keys_, [&](std::string_view key) {
      const io::Value* words = find_any(object, {key});
      return words == nullptr ||
             (words->as<std::string>() != nullptr && stripped(*words->as<std::string>()).empty());
    });
  }

  void mark(io::Bookmark& bookmark) const override {
    if (!items_->can_resume()) return;
    bookmark.format = format_;
    bookmark.place = place_;
    bookmark.syntax = items_->syntax();
    bookmark.layout = schema_;
  }

  std::unique_ptr<Items> items_;
  Tool tool_;
  const Tool::Warn warn_ = [this](std::string_view problem) { warn(problem); };
  io::Place place_;
  std::deque<Item> sample_;
  SchemaPointer schema_;
  std::vector<std::string_view> word_keys_;
  bool has_labels_ = false;
  std::optional<ObjectParser> parser_;
};

}  // namespace

std::unique_ptr<Reader> read_objects(const Source& source, std::unique_ptr<Items> items, const Tool& tool) {
  return std::make_unique<ObjectReader>(source, std::move(items), tool);
}

data::LabelledSentence parse_sentence(std::string_view json, const std::string& where,
                                      const ReadOptions& options) {
  io::Value object = io::parse_json(json, where);
  EntityReader entities(options);
  data::LabelledSentence sentence;
  try {
    require_object(object);
    const std::array<const io::Value*, 1> sample = {&object};
    const Schema schema = find_schema(sample, Schema::Keys::json, options);
    ObjectParser(schema, options, entities).parse(object, 0, sentence);
  } catch (const Error& error) {
    fail<FileError>("{}: {}", where, error.what());
  }
  if (sentence.entities) drop_duplicates(*sentence.entities);
  return sentence;
}

}  // namespace plait::corpus
