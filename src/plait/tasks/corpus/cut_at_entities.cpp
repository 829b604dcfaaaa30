#include "plait/tasks/corpus/cut_at_entities.h"

#include <utf8proc.h>

#include "plait/core/format.h"
#include "plait/io/text.h"
#include "plait/train/spans.h"

namespace plait {
namespace {

enum class Kind : uint8_t { space, letter, digit, punctuation, picture, solitary, attached };

Kind kind_of(int32_t code_point) {
  const utf8proc_category_t category = utf8proc_category(code_point);
  const auto within = [&](int first, int last) { return category >= first && category <= last; };
  if (within(UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_CC) || code_point == 0x200B) return Kind::space;
  if (within(UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_ME) || category == UTF8PROC_CATEGORY_CF)
    return Kind::attached;
  if (category == UTF8PROC_CATEGORY_ND) return Kind::digit;
  if (within(UTF8PROC_CATEGORY_PC, UTF8PROC_CATEGORY_PO)) return Kind::punctuation;
  if (within(UTF8PROC_CATEGORY_SK, UTF8PROC_CATEGORY_SO)) return Kind::picture;
  const bool unspaced =
      (code_point >= 0x3040 && code_point <= 0x9FFF) || (code_point >= 0x20000 && code_point < 0x40000);
  return within(UTF8PROC_CATEGORY_SM, UTF8PROC_CATEGORY_SC) || unspaced ? Kind::solitary : Kind::letter;
}

bool is_alphanumeric(Kind kind) { return kind == Kind::letter || kind == Kind::digit; }

bool binds(int32_t mark, Kind before, std::string_view rest) {
  const Kind after = rest.empty() ? Kind::space : kind_of(io::take_code_point(rest));
  if (mark == '.' || mark == ',' || mark == ':') return before == Kind::digit && after == Kind::digit;
  return (mark == '@' || mark == '#') && before == Kind::space && after == Kind::letter;
}

struct Atom {
  std::string text;
  bool is_mark = false;
  bool touches = false;  // the one before
};

std::vector<Atom> atoms_of(std::string_view text) {
  std::vector<Atom> atoms;
  for (Kind before = Kind::space; !text.empty();) {
    const int32_t code_point = io::take_code_point(text);
    Kind kind = kind_of(code_point);
    if (kind == Kind::punctuation && binds(code_point, before, text)) kind = Kind::letter;
    const bool continues = (is_alphanumeric(kind) && is_alphanumeric(before)) || kind == Kind::attached ||
                           (kind == Kind::picture && before == Kind::picture);
    if (kind != Kind::space && !continues)
      atoms.push_back({"", kind == Kind::punctuation || kind == Kind::picture, before != Kind::space});
    if (kind != Kind::attached) before = kind;
    if (before != Kind::space) io::append_code_point(atoms.back().text, code_point);
  }
  return atoms;
}

std::vector<Atom> words_of(std::string_view text) {
  const auto is_inner = [](const Atom& atom) {
    return atom.touches && atom.is_mark &&
           (atom.text == "’" || atom.text.find_first_not_of("-_.:/'&@") == std::string::npos);
  };
  std::vector<Atom> words;
  for (const Atom& atom : atoms_of(text)) {
    size_t first = words.size();
    while (atom.touches && !atom.is_mark && first > 0 && is_inner(words[first - 1])) --first;
    const bool joins = first > 0 && first < words.size() && !words[first - 1].is_mark;
    words.push_back(atom);
    if (!joins) continue;
    for (size_t place = first; place < words.size(); ++place) words[first - 1].text += words[place].text;
    words.resize(first);
  }
  return words;
}

}  // namespace

data::LabelledSentence cut_at_entities(const data::RawText& text) {
  const std::vector<size_t> starts = io::code_point_starts(text.text);
  data::LabelledSentence sentence;
  std::vector<std::string> tags;
  int64_t position = 0;
  const auto take_until = [&](int64_t end, std::string_view label) {
    const auto piece = std::string_view(text.text).substr(starts[position], starts[end] - starts[position]);
    for (char prefix = 'B'; Atom & word : words_of(piece)) {
      sentence.tokens.push_back(std::move(word.text));
      tags.push_back(label.empty() ? std::string(kOutside) : formatted("{}-{}", prefix, label));
      prefix = 'I';
    }
    position = end;
  };
  for (const data::Mention& mention : text.mentions) {
    take_until(mention.start, "");
    take_until(mention.end, mention.label);
  }
  take_until(std::ssize(starts) - 1, "");
  if (text.has_tags) sentence.tags = std::move(tags);
  return sentence;
}

}  // namespace plait
