#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plait/core/error.h"
#include "plait/corpus/parts/entities.h"
#include "plait/corpus/parts/head.h"
#include "plait/corpus/parts/remarks.h"
#include "plait/corpus/reader.h"

namespace plait::corpus {

// A corpus that is about to be read.
struct Source {
  Head head;                       // without bytes if `start` knows the layout
  std::optional<io::Input> input;  // at `start`; none for a folder
  std::string format;
  ReadOptions options;
  RecipeColumns columns;
  io::Bookmark start;

  io::LineReader take_lines() { return io::LineReader(std::move(input.value()), start.place); }
};

// What all formats share: the place in errors, the remarks, the glossary, and the last touches to a record.
class BasicReader : public Reader {
 public:
  bool next(Record& record) final;
  const std::string& file() const final { return file_; }
  io::Bookmark bookmark() const final;
  Findings findings() const final;

 protected:
  explicit BasicReader(const Source& source, Unit usual_unit = Unit::code_points);

  // Fills all of the record's sentence and its `more`. An Error that is no FileError gets the place that
  // `move_to` was last given.
  virtual bool read(Record& record) = 0;
  // A reader that can go on from its place says so here, and sets the format. Any other counts its records.
  virtual void mark(io::Bookmark& /*bookmark*/) const {}

  void move_to(int64_t line) { line_ = line; }
  void move_to_file(std::string file) { file_ = std::move(file); }
  int64_t line() const { return line_; }
  // Gives the place to an Error that `action` throws.
  template <class Action>
  auto located(const Action& action) const {
    try {
      return action();
    } catch (const FileError&) {
      throw;
    } catch (const Error& error) {
      io::reject_line(file_, line_, error.what());
    }
  }

  void warn(std::string_view problem) { remarks_.warn(file_, line_, problem); }
  void keep_longest(std::vector<data::Entity>& entities);
  // Adds to the last entry if that differs in nothing but its texts.
  void add_entry(std::vector<data::Glossary::Entry> data::Glossary::* kind, data::Glossary::Entry entry);
  // A canonical form in a look-up table, with the other texts that stand for it.
  void add_value(const std::string& table, data::Glossary::Use use, const std::string& value,
                 std::vector<std::string> synonyms);

  const std::string format_;
  const ReadOptions options_;
  EntityReader entities_;
  Remarks remarks_;

 private:
  void finish(data::LabelledSentence& sentence);

  const std::string name_;
  std::string file_;
  int64_t line_ = 0;
  int64_t records_ = 0;
  bool saw_the_start_;
  bool drops_spans_, drops_intent_;
  bool at_end_ = false;
  data::Glossary glossary_;
  int64_t glossary_texts_ = 0;
  int64_t values_ = 0, roles_ = 0, groups_ = 0;
};

inline constexpr std::string_view kNestedEntity =
    "an entity within or across another is left out, as tags cannot nest";

}  // namespace plait::corpus
