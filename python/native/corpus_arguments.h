#pragma once

#include <filesystem>

#include "plait/core/format.h"
#include "plait/corpus/reader.h"
#include "plait/io/settings.h"
#include "plait/tasks/train.h"
#include "python/native/define.h"

// What the functions that read a corpus take and give.
namespace plait::python {

PLAIT_CONVERT_CLASS(Tagger, "plait._core.tagger.Tagger");

template <>
struct Convert<io::Value> {
  static Hints hints() { return {"", "typing.Any"}; }
  static nb::object to(const io::Value& value);
};

template <>
struct Convert<std::filesystem::path> {
  static Hints hints() { return Convert<Path>::hints(); }
  static std::filesystem::path from(const Argument& argument) { return from_python<Path>(argument).bytes; }
};

// A path, or a list of texts.
using Source = decltype(Values::values);

template <>
struct Convert<Source> {
  static Hints hints() { return {"plait._types.PathLike | list[str]", ""}; }
  static Source from(const Argument& argument) {
    if (nb::isinstance<nb::list>(argument.value)) return from_python<std::vector<std::string>>(argument);
    return from_python<std::filesystem::path>(argument);
  }
};

// Sentences in memory come as lines of JSON, so that they are read by the same rules as a file's.
inline CorpusContent content_of(const Source& source, const corpus::ReadOptions& reading) {
  if (const auto* file = std::get_if<std::filesystem::path>(&source)) return *file;
  std::vector<LabelledSentence> sentences;
  try {
    for (const std::string& line : std::get<std::vector<std::string>>(source)) {
      const std::string where = formatted("sentence {}", sentences.size() + 1);
      sentences.push_back(corpus::parse_sentence(line, where, reading));
    }
  } catch (const FileError& error) {
    throw Error(error.what());
  }
  return sentences;
}

// The options that the Python functions pass on, as a dict that has every key.
template <class T>
T option(const Argument& options, const char* name) {
  const nb::object value = options.value[name];
  return from_python<T>({value, options.function, name});
}

template <>
struct Convert<corpus::ReadOptions> {
  static Hints hints() { return {"dict[str, object]", ""}; }
  static corpus::ReadOptions from(const Argument& given) {
    using Names = std::vector<std::string>;
    corpus::ReadOptions reading{
        .format = option<std::optional<std::string>>(given, "format").value_or(""),
        .offsets = option<std::optional<std::string>>(given, "offsets").value_or(""),
        .tag_names = option<std::optional<Names>>(given, "tag_names").value_or(Names()),
        .intent_names = option<std::optional<Names>>(given, "intent_names").value_or(Names())};
    for (auto& [role, name] : option<std::vector<std::tuple<std::string, std::string>>>(given, "fields"))
      reading.fields[role] = name;
    if (const Names known = corpus::format_names();
        !reading.format.empty() && std::ranges::count(known, reading.format) == 0)
      fail("{}", io::unknown_name("format", reading.format, known));
    return reading;
  }
};

}  // namespace plait::python
