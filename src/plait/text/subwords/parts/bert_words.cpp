#include "plait/text/subwords/parts/bert_words.h"

#include <algorithm>
#include <array>
#include <utility>

namespace plait::text::subwords {
namespace {

constexpr int32_t kReplacementCharacter = 0xFFFD;
constexpr int32_t kCapitalIWithDot = 0x130;
constexpr int32_t kDotAbove = 0x307;

bool is_dropped(int32_t code) {
  if (code == '\t' || code == '\n' || code == '\r') return false;
  const utf8proc_category_t category = utf8proc_category(code);
  return code == kReplacementCharacter || category == UTF8PROC_CATEGORY_CC ||
         category == UTF8PROC_CATEGORY_CF || category == UTF8PROC_CATEGORY_CO;
}

// The ranges of `tokenizers`, which leave out U+2B820 to U+2B91F.
bool is_han(int32_t code) {
  constexpr std::array<std::pair<int32_t, int32_t>, 7> kRanges = {{{0x4E00, 0x9FFF},
                                                                   {0x3400, 0x4DBF},
                                                                   {0xF900, 0xFAFF},
                                                                   {0x20000, 0x2A6DF},
                                                                   {0x2A700, 0x2B81F},
                                                                   {0x2B920, 0x2CEAF},
                                                                   {0x2F800, 0x2FA1F}}};
  return code >= 0x3400 && std::ranges::any_of(kRanges, [&](auto range) {
           return code >= range.first && code <= range.second;
         });
}

bool is_punctuation(int32_t code) {
  if (code < 0x80) return is_ascii_punctuation(code);
  const utf8proc_category_t category = utf8proc_category(code);
  return category >= UTF8PROC_CATEGORY_PC && category <= UTF8PROC_CATEGORY_PO;
}

bool is_accent(int32_t code) { return utf8proc_category(code) == UTF8PROC_CATEGORY_MN; }

}  // namespace

void BertWords::read(std::string_view text, Extent stretch) {
  for (uint32_t at = stretch.start; at < stretch.end;) {
    const uint32_t start = at;
    const int32_t code = take_character(text, at);
    if (rules_.cleans != 0 && is_dropped(code)) continue;
    const bool stands_alone = rules_.isolates_han != 0 && is_han(code);
    if (stands_alone) {
      settle_marks();
      end_word();
    }
    if (rules_.strips_accents != 0) {
      decompose(code, {start, at});
    } else {
      add(code, {start, at});
    }
    if (stands_alone) end_word();
  }
  settle_marks();
  end_word();
}

void BertWords::decompose(int32_t code, Extent origin) {
  std::array<int32_t, 8> parts = {code};  // Unicode promises no more than four
  const int64_t count =
      code < 0x80 ? 1
                  : utf8proc_decompose_char(code, parts.data(), parts.size(), UTF8PROC_DECOMPOSE, nullptr);
  for (int64_t i = 0; i < count; ++i) {
    const utf8proc_property_t& property = *utf8proc_get_property(parts[i]);
    if (property.combining_class != 0) {
      marks_.push_back({parts[i], property.combining_class, static_cast<uint32_t>(marks_.size()), i == 0});
      if (i == 0) mark_origins_.push_back(origin);
      continue;
    }
    settle_marks();
    starter_ = origin;
    if (property.category != UTF8PROC_CATEGORY_MN) add(parts[i], origin);
  }
}

// Nearly all marks are accents, and go. As in `tokenizers`, origins keep their order when marks change
// theirs.
void BertWords::settle_marks() {
  if (marks_.empty()) return;
  if (!std::ranges::all_of(marks_, is_accent, &Mark::code)) {
    std::ranges::sort(marks_, {},
                      [](const Mark& mark) { return std::pair(mark.combining_class, mark.place); });
    Extent origin = starter_;
    for (size_t opened = 0; const Mark& mark : marks_) {
      if (mark.opens) origin = mark_origins_[opened++];
      if (!is_accent(mark.code)) add(mark.code, origin);
    }
  }
  marks_.clear();
  mark_origins_.clear();
}

void BertWords::add(int32_t code, Extent origin) {
  if (is_white_space(code)) return end_word();
  const bool stands_alone = is_punctuation(code);
  if (stands_alone) end_word();
  word_.append(rules_.lowers != 0 ? utf8proc_tolower(code) : code, origin);
  // The one letter whose lower case is two.
  if (rules_.lowers != 0 && code == kCapitalIWithDot) word_.append(kDotAbove, origin);
  if (stands_alone) end_word();
}

void BertWords::end_word() {
  if (!word_.empty()) use_(word_);
  word_.clear();
}

}  // namespace plait::text::subwords
