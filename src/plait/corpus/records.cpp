#include "plait/corpus/records.h"

#include <algorithm>
#include <utility>

#include "plait/core/format.h"
#include "plait/corpus/formats/formats.h"
#include "plait/corpus/parts/names.h"
#include "plait/corpus/parts/table_rows.h"
#include "plait/corpus/parts/values.h"
#include "plait/io/json.h"
#include "plait/io/limits.h"
#include "plait/io/number.h"
#include "plait/io/settings.h"
#include "plait/io/text.h"

namespace plait::corpus {

class TextReader::Format {
 public:
  Format(io::File file, std::string field)
      : field_(std::move(field)), name_(file.name()), input_(std::move(file)) {}
  virtual ~Format() = default;

  bool next(TextRecord& record) {
    record.text.clear();
    record.others.reset();
    record.error.reset();
    // Not before now, as it waits on a pipe.
    if (!lines_) start();
    return read(record);
  }
  bool has_ready() const { return lines_ && is_ready(); }
  const std::string& name() const { return name_; }

 protected:
  virtual void prepare(const Head& /*head*/) {}
  virtual bool read(TextRecord& record) = 0;
  virtual bool is_ready() const = 0;

  const std::string field_;
  std::optional<io::LineReader> lines_;

 private:
  // What has arrived with the first line is all that a pipe can show.
  void start() {
    bool has_more = true;
    const auto has_line = [&] { return input_.unread().find('\n') != std::string_view::npos; };
    while (!has_line() && input_.unread().size() < Head::kBytes && (has_more = input_.read_more())) {
    }
    const Head head(name_, input_.unread().substr(0, Head::kBytes), !has_more);
    refuse_binary_formats(head);
    lines_.emplace(std::move(input_));
    prepare(head);
  }

  std::string name_;
  io::Input input_;
};

namespace {

using io::in_quotes;
using io::Value;

// The place of the name that most surely is the text's.
std::optional<size_t> find_text(std::span<const std::string> names) {
  const auto rank_of = [](const std::string& name) {
    return name == "text" ? -1 : static_cast<int>(meaning_of(name).text);
  };
  const auto best = std::ranges::min_element(names, {}, rank_of);
  if (best == names.end() || meaning_of(*best).text == Rank::none) return std::nullopt;
  const auto rival = std::ranges::find(best + 1, names.end(), rank_of(*best), rank_of);
  if (rival != names.end())
    fail("both {} and {} could hold the text; pass --fields text={}", in_quotes(*best), in_quotes(*rival),
         io::printable(*best));
  return best - names.begin();
}

class Lines final : public TextReader::Format {
 public:
  using Format::Format;

 private:
  bool read(TextRecord& record) override {
    std::string_view line;
    if (!lines_->next(line, problem_)) return false;
    record.line = lines_->line_number();
    if (problem_.empty()) {
      record.text = line;
    } else {
      record.error = problem_;
    }
    return true;
  }
  bool is_ready() const override { return lines_->has_line_ready(); }

  std::string problem_;
};

class JsonLines final : public TextReader::Format {
 public:
  using Format::Format;

 private:
  bool read(TextRecord& record) override {
    std::string_view line;
    std::string problem;
    do {
      if (!lines_->next(line, problem)) return false;
    } while (problem.empty() && io::trimmed(line).empty());
    record.line = lines_->line_number();
    try {
      if (!problem.empty()) throw Error(problem);
      parse(line, record);
    } catch (const Error& error) {
      // The parser puts the place, which is empty here, before its message.
      const std::string_view message = error.what();
      record.error = message.substr(message.starts_with(": ") ? 2 : 0);
    }
    return true;
  }

  void parse(std::string_view line, TextRecord& record) const {
    if (io::trimmed(line).starts_with('['))
      fail("expected JSON Lines, and no list; `jq -c '.[]'` converts one");
    Value object = io::parse_json(line, "", io::kMaxValuesOnALine, io::JsonNumbers::as_written);
    if (object.as<std::string>() != nullptr)
      object = Value::Table{{field_.empty() ? "text" : field_, object}};
    if (object.as<Value::Table>() == nullptr) fail("expected an object on each line, with the key 'text'");
    const std::string key = field_.empty() ? key_of_text(object) : field_;
    Value* text = object.find(key);
    if (text == nullptr)
      fail("the record lacks the key {}{}", in_quotes(key),
           field_.empty() ? "; --fields text=KEY names another" : "");
    if (text->as<std::string>() == nullptr)
      fail("{} must be some text in quotes, got {}", in_quotes(key), in_quotes(io::to_json(*text)));
    record.text = std::move(*text->as<std::string>());
    object.erase(key);
    record.others = std::move(object);
  }

  static std::string key_of_text(const Value& object) {
    if (object.find("text") != nullptr) return "text";
    std::vector<std::string> keys;
    for (const auto& [key, value] : *object.as<Value::Table>()) {
      if (value.as<std::string>() != nullptr) keys.push_back(key);
    }
    const std::optional<size_t> place = find_text(keys);
    return place ? keys[*place] : "text";
  }

  bool is_ready() const override {
    const std::string_view bytes = lines_->arrived();
    return bytes.find('\n', bytes.find_first_not_of(" \t\r\n")) != std::string_view::npos;
  }
};

class Table final : public TextReader::Format {
 public:
  Table(io::File file, std::string field, char separator)
      : Format(std::move(file), std::move(field)), separator_(separator) {}

 private:
  void prepare(const Head& head) override {
    ReadOptions options;
    if (!field_.empty()) options.fields["text"] = field_;
    dialect_ = find_dialect(head, separator_, options, Labels::optional);
    dialect_.width = std::max<size_t>(dialect_.width, 1);
    keys_ = column_keys(dialect_);
    try {
      text_ = find_text_column();
    } catch (const Error& error) {
      io::reject_line(name(), std::max<int64_t>(dialect_.lines_before_rows, 1), error.what());
    }
    rows_.emplace(*lines_, dialect_);
  }

  size_t find_text_column() const {
    if (!field_.empty()) return find_column(field_, dialect_.header, dialect_.width);
    if (const std::optional<size_t> place = find_text(dialect_.header)) return *place;
    if (dialect_.width > 1) fail("no column is named 'text'; pass its name or number, as in --fields text=1");
    return 0;
  }

  bool read(TextRecord& record) override {
    do {
      if (!rows_->next()) return false;
    } while (rows_->is_blank() && rows_->cells().size() == 1);
    record.line = rows_->line();
    const std::vector<std::string_view>& cells = rows_->cells();
    if (!rows_->problem().empty()) {
      record.error = rows_->problem();
    } else if (cells.size() < keys_.size()) {
      record.error =
          formatted("expected {}, but found {}", io::counted(std::ssize(keys_), "cell"), cells.size());
    } else {
      record.text = cells[text_];
      Value::Table others;
      for (size_t i = 0; i < keys_.size(); ++i) {
        if (i != text_) others.push_back({keys_[i], cells[i]});
      }
      record.others = std::move(others);
    }
    return true;
  }
  bool is_ready() const override { return rows_ && rows_->has_row_ready(); }

  char separator_;
  Dialect dialect_;
  std::vector<std::string> keys_;
  size_t text_ = 0;
  std::optional<TableRows> rows_;
};

}  // namespace

TextReader::TextReader(io::File file, const std::string& format, std::string field) {
  if (format == "lines") {
    format_ = std::make_unique<Lines>(std::move(file), std::move(field));
  } else if (format == "jsonl") {
    format_ = std::make_unique<JsonLines>(std::move(file), std::move(field));
  } else if (format == "csv" || format == "tsv") {
    format_ = std::make_unique<Table>(std::move(file), std::move(field), format == "csv" ? ',' : '\t');
  } else {
    fail("{}", io::unknown_name("format", format, text_format_names()));
  }
}

TextReader::TextReader(TextReader&& other) noexcept = default;
TextReader::~TextReader() = default;

bool TextReader::next(TextRecord& record) { return format_->next(record); }
bool TextReader::has_ready() const { return format_->has_ready(); }
const std::string& TextReader::name() const { return format_->name(); }

std::vector<std::string> text_format_names() { return {"lines", "jsonl", "csv", "tsv"}; }

std::string text_format_of(const std::filesystem::path& path) {
  const std::string extension = io::extension_of(path);
  if (extension == ".jsonl" || extension == ".ndjson" || extension == ".json") return "jsonl";
  return extension == ".csv" ? "csv" : extension == ".tsv" ? "tsv" : "lines";
}

}  // namespace plait::corpus
