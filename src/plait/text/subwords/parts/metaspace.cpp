#include "plait/text/subwords/parts/metaspace.h"

#include <optional>

namespace plait::text::subwords {
namespace {

// `tokenizers` looks up a grapheme of up to so many bytes as a whole, and a longer one by its characters.
constexpr uint32_t kLongestWholeGrapheme = 5;

uint32_t end_of_grapheme(std::string_view text, uint32_t start) {
  uint32_t end = start;
  int32_t code = take_character(text, end);
  for (int32_t state = 0; end < text.size();) {
    if (code < 0x80 && is_ascii(text[end])) return code == '\r' && text[end] == '\n' ? end + 1 : end;
    uint32_t after = end;
    const int32_t next = take_character(text, after);
    if (utf8proc_grapheme_break_stateful(code, next, &state)) break;
    code = next;
    end = after;
  }
  return end;
}

// Makes words of normalized characters.
class Words {
 public:
  Words(const MetaspaceRules& rules, Scratch& scratch, FunctionRef<void(const Word&)> use)
      : rules_(rules), use_(use), word_(scratch), spaces_(&scratch) {}

  void add(std::string_view character, Extent origin) {
    uint32_t at = 0;
    const int32_t code = take_character(character, at);
    if (is_white_space(code)) {
      if (rules_.strips_end == 0 && rules_.run_of_spaces == 0) return add_space(code, origin);
      return spaces_.push_back({code, origin});
    }
    settle_spaces();
    if (code == kMetaspace || word_.empty()) start_word(origin);
    if (code != kMetaspace) word_.append(character, origin);
  }

  void add_visible_ascii(std::string_view ascii, uint32_t start) {
    settle_spaces();
    if (word_.empty()) start_word({start, start + 1});
    word_.append_ascii(ascii, start);
  }

  void finish() {
    if (rules_.strips_end == 0) settle_spaces();
    end_word();
  }

 private:
  // White space waits until it is known what follows.
  struct Space {
    int32_t code;
    Extent origin;
  };

  void settle_spaces() {
    for (size_t i = 0; i < spaces_.size(); ++i) {
      const size_t first = i;
      if (rules_.run_of_spaces != 0 && spaces_[i].code == ' ') {
        while (i + 1 < spaces_.size() && spaces_[i + 1].code == ' ') ++i;
      }
      if (i > first && rules_.run_of_spaces == kMetaspace) {
        start_word(spaces_[i].origin);
      } else {
        add_space(spaces_[i].code, spaces_[i].origin);
      }
    }
    spaces_.clear();
  }

  void add_space(int32_t code, Extent origin) {
    if (rules_.splits_at_white_space != 0) return end_word();
    if (code == ' ' || word_.empty()) start_word(origin);
    if (code != ' ') word_.append(code, origin);
  }

  void start_word(Extent origin) {
    end_word();
    word_.append(kMetaspaceText, origin);
  }

  void end_word() {
    if (!word_.empty()) use_(word_);
    word_.clear();
  }

  const MetaspaceRules& rules_;
  FunctionRef<void(const Word&)> use_;
  Word word_;
  std::pmr::vector<Space> spaces_;
};

// Applies the charsmap. As in `tokenizers`, the nth character of a replacement comes from the nth that it
// replaces, and any further ones from the last.
class Normalizer {
 public:
  Normalizer(std::string_view text, const Charsmap& charsmap, Words& words)
      : text_(text), charsmap_(charsmap), words_(words) {}

  void run() {
    for (uint32_t at = 0; at < text_.size();) {
      uint32_t end = at;
      while (end < text_.size() && charsmap_.keeps(text_[end])) ++end;
      if (end > at && end < text_.size() && !is_ascii(text_[end])) --end;  // an accent may follow
      if (end > at) {
        release();
        words_.add_visible_ascii({&text_[at], end - at}, at);
      } else {
        end = end_of_grapheme(text_, at);
        add_grapheme({at, end});
      }
      at = end;
    }
    release();
  }

 private:
  void add_grapheme(Extent grapheme) {
    const bool is_one = grapheme.start + character_size(text_[grapheme.start]) == grapheme.end;
    if (!is_one && grapheme.end - grapheme.start <= kLongestWholeGrapheme && replace(grapheme)) return;
    for (uint32_t at = grapheme.start; at < grapheme.end;) {
      const Extent character = character_at(at);
      if (!replace(character)) {
        release();
        words_.add(text_of(character), character);
      }
      at = character.end;
    }
  }

  bool replace(Extent old) {
    const std::optional<std::string_view> replacement = charsmap_.replacement(text_of(old));
    if (!replacement) return false;
    Extent origin = character_at(old.start);
    if (replacement->empty()) held_origin_ = origin;
    release();
    bool is_further = false;
    for (std::string_view rest = *replacement; !rest.empty();) {
      const std::string_view character = rest.substr(0, character_size(rest[0]));
      rest.remove_prefix(character.size());
      if (is_further && rest.empty()) {
        held_ = character;
        held_origin_ = origin;
      } else {
        words_.add(character, origin);
      }
      is_further = origin.end == old.end;
      if (!is_further) origin = character_at(origin.end);
    }
    return true;
  }

  void release() {
    if (!held_.empty()) words_.add(held_, held_origin_);
    held_ = {};
  }

  Extent character_at(uint32_t at) const { return {at, at + character_size(text_[at])}; }
  std::string_view text_of(Extent extent) const { return {&text_[extent.start], extent.end - extent.start}; }

  std::string_view text_;
  const Charsmap& charsmap_;
  Words& words_;
  // The end of a replacement that grew. If the next character is dropped, it counts as coming from that.
  std::string_view held_;
  Extent held_origin_;
};

}  // namespace

void read_metaspace_words(std::string_view text, const Charsmap& charsmap, const MetaspaceRules& rules,
                          Scratch& scratch, FunctionRef<void(const Word&)> use) {
  Words words(rules, scratch, use);
  Normalizer(text, charsmap, words).run();
  words.finish();
}

}  // namespace plait::text::subwords
