#include "plait/text/junctions.h"

#include <utf8proc.h>

#include <algorithm>

#include "plait/io/text.h"

namespace plait::text {
namespace {

constexpr std::u32string_view kMarksInNumbers = U".,:/-–'_·٫٬";
constexpr std::u32string_view kMarksInWords = U"-.:/'&@$";
constexpr std::u32string_view kSigns = U"-+–—‒±";
constexpr std::u32string_view kBounds = U"<>~≈≤≥";

bool is_one_of(int32_t code_point, std::u32string_view set) {
  return set.find(static_cast<char32_t>(code_point)) != std::u32string_view::npos;
}

std::string pattern_of(std::string before, int32_t mark, std::string_view after) {
  io::append_code_point(before, mark == U'–' ? '-' : mark);
  return before.append(after);
}

Junction between_alphanumerics(const Character& left, const Character& right) {
  const auto named = [](Joint joint, std::string_view name) { return Junction{joint, std::string(name)}; };
  if (left.is_unspaced() || right.is_unspaced()) {
    if (left.script != right.script || right.after_wrap) return {};
    return left.script == Script::han ? named(Joint::open, pattern::kHan)
                                      : named(Joint::gathering, pattern::kThai);
  }
  const bool digits = left.kind == Kind::digit && right.kind == Kind::digit;
  if (right.after_thin_gap) return named(digits ? Joint::fixed : Joint::loose, pattern::kThinGap);
  if (left.script == Script::hangul || right.script == Script::hangul)
    return named(Joint::fixed, pattern::kHangul);
  if (digits) return named(Joint::fixed, pattern::kDigits);
  if (left.kind != right.kind)
    return named(Joint::fixed, left.kind == Kind::digit ? pattern::kDigitLetter : pattern::kLetterDigit);
  const bool camel =
      (right.code < 'a' || right.code > 'z') && is_upper_case(right.code) && is_lower_case(left.code);
  return named(Joint::fixed, camel ? pattern::kCamelCase : "");
}

// Ties the marks of a run to the words and numbers beside them.
class Binder {
 public:
  Binder(Run run, std::vector<Junction>& junctions) : run_(run), junctions_(junctions) {}

  void bind_marks() {
    for (int64_t place = 0; place < size(); ++place) {
      if (run_[place].is_alphanumeric()) continue;
      const int32_t mark = code(place);
      if (is_digit(place - 1) && is_digit(place + 1) && is_inside_a_number(place)) {
        bind(place, place + 1, Joint::fixed, pattern_of("0", mark, "0"));
      } else if (mark == '_') {
        place = bind_underscores(place);
      } else if (is_word(place - 1) && is_word(place + 1)) {
        if (is_one_of(mark, kMarksInWords) && !is_stop_without_a_space(place))
          bind(place, place + 1, Joint::hinge, pattern_of("a", mark, "a"));
      } else if ((mark == '+' || mark == '#') && is_word(place - 1)) {
        place = bind_pluses(place);
      } else if (mark == '@' || mark == '#') {
        if (!is_word(place - 1)) place = bind_handle(place);
      } else if (run_[place].kind == Kind::picture) {
        if (code(place - 1) == mark && mark >= 0x2000 && !is_flag(mark))
          bind(place, place, Joint::fixed, std::string(pattern::kEmoji));
      } else if (may_open_a_number(place)) {
        place = bind_sign_and_point(place);
      }
    }
  }

  void mark_addresses() {
    for (int64_t place = 1; place < size(); ++place) {
      const bool scheme = code(place) == ':' && code(place + 1) == '/' && code(place + 2) == '/';
      const bool web = code(place) == '.' && !is_word(place - 4) && code(place - 3) == 'w' &&
                       code(place - 2) == 'w' && code(place - 1) == 'w';
      const bool mail = code(place) == '@' && is_word(place + 1);
      if (!is_ascii_word(place - 1) || !(scheme || web || mail)) continue;
      const std::u32string_view marks = mail ? U".-_+" : U".-_+/:?#=&%~@!$*;,";
      int64_t first = place - 1;
      while (is_ascii_word(first - 1) ||
             (mail && is_one_of(code(first - 1), marks) && is_ascii_word(first - 2)))
        --first;
      int64_t last = place + 1;
      while (is_word(last) || is_one_of(code(last), marks)) ++last;
      const int64_t reached = last;
      while (last > place && !is_word(last - 1) && code(last - 1) != '/') --last;
      const bool has_domain =
          std::ranges::count(run_.subspan(place, last - place), '.', &Character::code) > 0;
      for (int64_t inside = first + 1; inside < last && (has_domain || !mail); ++inside)
        junctions_[inside].in_address = true;
      place = reached;
    }
  }

 private:
  int64_t size() const { return std::ssize(run_); }
  bool holds(int64_t place) const { return place >= 0 && place < size(); }
  int32_t code(int64_t place) const { return holds(place) ? run_[place].code : 0; }
  bool is_digit(int64_t place) const { return holds(place) && run_[place].kind == Kind::digit; }
  bool is_word(int64_t place) const {
    return holds(place) && run_[place].is_alphanumeric() && !run_[place].is_unspaced();
  }
  bool is_ascii_word(int64_t place) const { return is_word(place) && code(place) < 0x80; }
  static bool is_flag(int32_t picture) { return picture >= 0x1F1E6 && picture <= 0x1F1FF; }

  // Sets the junctions before the characters from `first` to `last`.
  void bind(int64_t first, int64_t last, Joint joint, const std::string& name) {
    for (int64_t place = first; place <= last; ++place) junctions_[place] = {joint, name};
  }

  // Chinese lists its numbers with a wide comma and no space.
  bool is_inside_a_number(int64_t place) const {
    return is_one_of(code(place), kMarksInNumbers) &&
           (run_[place].text != "，" || run_[place - 1].text.size() > 1);
  }

  // As in "Oslo.Thanks", but not in "St.Louis" or "Amazon.com".
  bool is_stop_without_a_space(int64_t place) const {
    return code(place) == '.' && is_word(place - 3) && is_word(place - 2) && is_lower_case(code(place - 1)) &&
           is_upper_case(code(place + 1)) && is_lower_case(code(place + 2));
  }

  // These give the last place that they dealt with.
  int64_t bind_underscores(int64_t first) {
    int64_t last = first;
    while (code(last + 1) == '_') ++last;
    if (is_word(first - 1) && is_word(last + 1)) bind(first, last + 1, Joint::fixed, "a_a");
    return last;
  }

  // As in "C++", "C#" and "18+".
  int64_t bind_pluses(int64_t first) {
    int64_t last = first;
    while (code(last + 1) == code(first)) ++last;
    if (!is_word(last + 1)) bind(first, last, Joint::fixed, pattern_of("a", code(first), ""));
    return last;
  }

  int64_t bind_handle(int64_t sigil) {
    if (is_digit(sigil + 1)) return sigil;
    int64_t last = sigil;
    while (is_word(last + 1) || code(last + 1) == '_') {
      ++last;
      if (code(last) == '_' || code(last - 1) == '_') bind(last, last, Joint::fixed, "a_a");
    }
    if (last > sigil) bind(sigil + 1, sigil + 1, Joint::fixed, pattern_of("", code(sigil), "a"));
    return last;
  }

  // As in "-18", ".50", "-.5", "-$5" and "<5".
  int64_t bind_sign_and_point(int64_t first) {
    int64_t point = first;
    // After a dash or an equals sign it is the head of an arrow.
    const bool is_bound = is_one_of(code(first), kBounds) && !is_one_of(code(first - 1), U"-=");
    if (is_bound || is_one_of(code(first), kSigns)) {
      point += utf8proc_category(code(first + 1)) == UTF8PROC_CATEGORY_SC ? 2 : 1;
    }
    const bool has_point = is_one_of(code(point), first > 0 && run_[first - 1].is_unspaced() ? U"." : U".,٫");
    const int64_t digit = has_point ? point + 1 : point;
    if (digit == first || !is_digit(digit)) return first;
    bind(first + 1, point, Joint::fixed, std::string(is_bound ? pattern::kBound : pattern::kSign));
    if (has_point) bind(digit, digit, Joint::fixed, ".0");
    return digit;
  }

  // After a number, a word or a bracket, a dash or a dot has another job.
  bool may_open_a_number(int64_t place) const {
    if (place == 0) return true;
    const Character& before = run_[place - 1];
    if (before.is_unspaced()) return !is_digit(place - 2);
    return !before.is_alphanumeric() && before.code != code(place) && !is_one_of(before.code, U".%°)]}");
  }

  Run run_;
  std::vector<Junction>& junctions_;
};

}  // namespace

void find_junctions(Run run, std::vector<Junction>& junctions) {
  junctions.assign(run.size(), {});
  junctions[0].joint = Joint::cut;
  bool has_marks = !run[0].is_alphanumeric();
  for (size_t place = 1; place < run.size(); ++place) {
    has_marks = has_marks || !run[place].is_alphanumeric();
    if (run[place - 1].is_alphanumeric() && run[place].is_alphanumeric())
      junctions[place] = between_alphanumerics(run[place - 1], run[place]);
  }
  if (!has_marks) return;
  Binder binder(run, junctions);
  binder.bind_marks();
  binder.mark_addresses();
}

Letters letters_around(Run run, size_t place) {
  const auto is_letter = [&](size_t each) {
    return run[each].kind == Kind::letter && !run[each].is_unspaced();
  };
  Letters letters{place, place};
  while (letters.first > 0 && is_letter(letters.first - 1)) --letters.first;
  while (letters.last < run.size() && is_letter(letters.last)) ++letters.last;
  return letters;
}

}  // namespace plait::text
