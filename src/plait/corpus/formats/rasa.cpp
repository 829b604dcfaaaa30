// Rasa's training data: a YAML file, a JSON file, or a project's folder of either.

#include <algorithm>
#include <array>
#include <deque>
#include <optional>
#include <system_error>
#include <utility>

#include "plait/core/format.h"
#include "plait/corpus/formats/formats.h"
#include "plait/corpus/formats/rasa_project.h"
#include "plait/corpus/parts/markup.h"
#include "plait/corpus/parts/values.h"
#include "plait/io/json_items.h"
#include "plait/io/text.h"
#include "plait/io/yaml.h"

namespace plait::corpus {
namespace {

namespace fs = std::filesystem;
using data::Glossary;
using io::Value;

// The examples of one block: text with "- " before each line, or a list of texts or of objects with "text".
class Examples {
 public:
  Examples() = default;
  explicit Examples(const Value& examples) : line_(examples.line() - 1) {
    if (const auto* text = examples.as<std::string>()) {
      lines_ = *text;
    } else if (const auto* list = examples.as<Value::List>()) {
      items_ = *list;
    } else if (!examples.is_null()) {
      fail("'examples' must be a block of text or a list");
    }
  }

  // Empty at the end, and empty text for a line that is no example.
  std::optional<std::string_view> next() {
    if (!items_.empty()) {
      const Value& item = items_.front();
      items_ = items_.subspan(1);
      const Value* text = item.as<Value::Table>() != nullptr ? item.find("text") : &item;
      line_ = (text != nullptr ? *text : item).line();
      return text != nullptr && text->as<std::string>() != nullptr ? stripped(*text->as<std::string>()) : "";
    }
    while (!lines_.empty()) {
      const size_t size = std::min(lines_.find('\n'), lines_.size() - 1) + 1;
      const std::string_view line = stripped(lines_.substr(0, size));
      lines_.remove_prefix(size);
      ++line_;
      if (!line.empty() && !line.starts_with('#'))
        return line.starts_with('-') ? stripped(line.substr(1)) : "";
    }
    return std::nullopt;
  }

  int64_t line() const { return line_; }

 private:
  std::string_view lines_;
  std::span<const Value> items_;
  int64_t line_ = 0;
};

class RasaReader final : public BasicReader {
 public:
  explicit RasaReader(Source& source) : BasicReader(source) {
    if (!source.head.is_folder) {
      open_file(source.head, std::move(*source.input));
      if (!json_ && blocks_.empty())
        fail<FileError>("{}: expected Rasa's training data, a list under the key 'nlu'", file());
      return;
    }
    const RasaProject project = find_rasa_files(source.head.path);
    if (project.files.empty())
      fail<FileError>("{}: found no file with Rasa's training data, a list under the key 'nlu'", file());
    files_.assign(project.files.begin(), project.files.end());
    remarks_.add(file(), project.account);
  }

 private:
  void open_file(const Head& head, io::Input input) {
    move_to_file(input.name());
    if (head.json.has(0, "rasa_nlu_data") || head.extension == ".json") {
      json_.emplace(std::move(input));
      return;
    }
    documents_ = io::read_yaml(io::LineReader(std::move(input)));
    for (const Value& document : documents_) {
      // In endpoints.yml this key names a server.
      const Value* nlu = document.find("nlu");
      if (nlu == nullptr || nlu->as<Value::List>() == nullptr) continue;
      for (const Value& block : *nlu->as<Value::List>()) blocks_.push_back(&block);
    }
  }

  bool read(Record& record) override {
    record = {};
    while (!(json_ ? read_json(record.sentence) : read_yaml(record.sentence))) {
      json_.reset();
      if (files_.empty()) return false;
      io::Input input(io::File::open(files_.front()));
      open_file(Head(files_.front()), std::move(input));
      files_.pop_front();
    }
    keep_longest(*record.sentence.entities);
    return true;
  }

  std::optional<std::string_view> next_example() {
    while (const std::optional<std::string_view> example = examples_.next()) {
      move_to(examples_.line());
      if (!example->empty()) return example;
      warn("an example that is empty, or lacks the '- ' before it, is skipped");
    }
    examples_ = {};
    return std::nullopt;
  }

  bool read_yaml(data::LabelledSentence& sentence) {
    std::optional<std::string_view> example;
    while (!(example = next_example())) {
      if (blocks_.empty()) return false;
      open_block(*blocks_.front());
      blocks_.pop_front();
    }
    MarkedText marked = read_markup(*example, Markup::rasa);
    if (has_mistyped_markup(marked.text)) warn(kMistypedMarkup);
    sentence = {.text = std::move(marked.text), .entities = std::move(marked.entities), .intent = intent_};
    return true;
  }

  void open_block(const Value& block) {
    constexpr std::array kKinds = {std::pair("synonym", &Glossary::synonyms),
                                   std::pair("lookup", &Glossary::lookups),
                                   std::pair("regex", &Glossary::patterns)};
    move_to(block.line());
    const auto kind =
        std::ranges::find_if(kKinds, [&](const auto& any) { return block.find(any.first) != nullptr; });
    const char* key = block.find("intent") != nullptr || kind == kKinds.end() ? "intent" : kind->first;
    const Value* name = block.find(key);
    if (name == nullptr) fail("expected a block with the key 'intent', 'synonym', 'lookup' or 'regex'");
    if (name->as<std::string>() == nullptr) fail("expected a name after '{}'", key);
    const Value* examples = find_any(block, {"examples"});
    if (examples == nullptr) return warn("a block without 'examples' is skipped");
    examples_ = Examples(*examples);
    intent_ = stripped(*name->as<std::string>());
    if (block.find("intent") != nullptr) return;
    while (const std::optional<std::string_view> example = next_example())
      add_entry(kind->second, {intent_, {std::string(*example)}});
  }

  bool read_json(data::LabelledSentence& sentence) {
    for (Value item; json_->next(item);) {
      move_to(json_->line());
      const std::string section = json_->keys().empty() ? "common_examples" : json_->keys().back();
      if (section.ends_with("_examples")) {
        if (find_any(item, {"text"}) == nullptr) fail("the example lacks the key 'text'");
        sentence.text = text_at(item, "text");
        sentence.entities = entities_.read(list_at(item, "entities"), sentence.text, line());
        if (std::string intent = text_at(item, "intent"); !intent.empty())
          sentence.intent = std::move(intent);
        return true;
      }
      if (section == "entity_synonyms")
        add_entry(&Glossary::synonyms, {text_at(item, "value"), texts_at(item, "synonyms")});
      if (section == "regex_features")
        add_entry(&Glossary::patterns, {text_at(item, "name"), {text_at(item, "pattern")}});
      if (section == "lookup_tables") read_lookup(item);
    }
    return false;
  }

  void read_lookup(const Value& table) {
    const Value* elements = table.find("elements");
    if (elements != nullptr && elements->as<std::string>() != nullptr)
      return warn("a look-up that names a file is not read");
    add_entry(&Glossary::lookups, {text_at(table, "name"), texts_at(table, "elements")});
  }

  std::deque<fs::path> files_;  // that are still to be opened
  std::optional<io::JsonItems> json_;
  std::vector<Value> documents_;
  std::deque<const Value*> blocks_;
  Examples examples_;
  std::string intent_;
};

}  // namespace

bool is_rasa(const Head& head, const ReadOptions& /*options*/) {
  constexpr size_t kLines = 50;
  if (std::error_code error; head.is_folder)
    return !fs::exists(tokens_file_of(head.path), error) && !find_rasa_files(head.path).files.empty();
  if (head.extension == ".yml" || head.extension == ".yaml" || head.json.has(0, "rasa_nlu_data")) return true;
  return std::ranges::count(head.lines(kLines), "nlu:") > 0;
}

std::unique_ptr<Reader> open_rasa(Source& source) { return std::make_unique<RasaReader>(source); }

}  // namespace plait::corpus
