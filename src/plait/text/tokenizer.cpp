#include "plait/text/tokenizer.h"

#include <algorithm>
#include <utility>

#include "plait/core/format.h"
#include "plait/io/text.h"
#include "plait/text/junctions.h"

namespace plait::text {
namespace {

// Of a known word that is put together from several atoms.
constexpr size_t kMostAtoms = 16;
constexpr size_t kMostBytes = 128;
constexpr int kMostAffixesInARow = 3;

void require_within_limit(const std::vector<Token>& tokens) {
  if (std::ssize(tokens) > Tokenizer::kMostTokens)
    fail("the text is longer than the limit of {}", io::counted(Tokenizer::kMostTokens, "token"));
}

Joint ruled(const Junction& junction, const Splitting& splitting) {
  if (junction.in_address && !splitting.find(pattern::kAddress)) return Joint::fixed;
  const std::optional<Cut> rule = junction.pattern.empty() ? std::nullopt : splitting.find(junction.pattern);
  if (!rule) return junction.joint;
  if (rule == Cut::always) return Joint::cut;
  if (rule == Cut::at_known_words) return Joint::gathering;
  // Without its unknown unit, "5k" would be another amount.
  const bool has_unit =
      junction.pattern == pattern::kDigitLetter || junction.pattern == pattern::kLetterDigit;
  return has_unit ? Joint::loose : Joint::open;
}

// Splits one run after another. An atom is what lies between two junctions that are not fixed.
class RunSplitter {
 public:
  struct Piece {
    size_t first = 0;
    size_t last = 0;
    bool known = false;
  };

  RunSplitter(const Splitting& splitting, const Lexicon* lexicon)
      : splitting_(splitting), lexicon_(lexicon) {}

  // Where each starts, and then the end of the run.
  std::span<const size_t> atoms(Run run, bool splits_negation) {
    run_ = run;
    find_junctions(run, junctions_);
    for (Junction& junction : junctions_) junction.joint = ruled(junction, splitting_);
    if (splitting_.longest_affix() > 0) cut_affixes();
    atoms_.clear();
    for (size_t place = 0; place < run.size(); ++place) {
      if (splits_negation && starts_negation(place)) loosen(place, Joint::open);
      if (junctions_[place].joint != Joint::fixed) atoms_.push_back(place);
    }
    atoms_.push_back(run.size());
    return atoms_;
  }

  std::span<const Piece> pieces(Run run) {
    pieces_.clear();
    for (auto rest = atoms(run, lexicon_ != nullptr && lexicon_->splits_negation()); rest.size() > 1;)
      append(take_longest(rest));
    return pieces_;
  }

  bool is_mark(const Piece& piece) const {
    return std::ranges::all_of(characters(piece), &Character::is_mark);
  }
  Run characters(const Piece& piece) const { return run_.subspan(piece.first, piece.last - piece.first); }

 private:
  void loosen(size_t place, Joint joint) {
    junctions_[place].joint = std::max(junctions_[place].joint, joint);
  }

  void cut_affixes() {
    for (size_t place = 0; place < run_.size(); ++place) {
      const Letters word = letters_around(run_, place);
      // Split tokens show each affix by itself, though a word may have several.
      Letters stem = word;
      for (int round = 0; round < kMostAffixesInARow; ++round)
        stem = cut_affixes_of(stem, /*is_whole=*/round == 0);
      place = word.last;
    }
  }

  // Gives what is left.
  Letters cut_affixes_of(Letters word, bool is_whole) {
    const auto cuts = [&](size_t place, const std::string& affix) {
      const std::optional<Cut> rule = splitting_.find(affix);
      if (!rule || (junctions_[place].in_address && !splitting_.find(pattern::kAddress))) return false;
      if (rule != Cut::always) loosen(place, Joint::open);
      if (rule == Cut::always && is_whole) loosen(place, Joint::cut);
      return rule != Cut::always;
    };
    const auto [first, last] = word;
    for (size_t length = 1; std::cmp_less_equal(length, splitting_.longest_affix()) && first + length < last;
         ++length) {
      if (cuts(first + length, prefix_pattern(text_of(run_.subspan(first, length)))))
        word.first = first + length;
      if (cuts(last - length, suffix_pattern(text_of(run_.subspan(last - length, length)))))
        word.last = last - length;
    }
    return word.first == first && word.last == last ? Letters() : word;
  }

  bool starts_negation(size_t place) const {
    return place + 3 <= run_.size() && run_[place + 1].code == '\'' && (run_[place].code | 0x20) == 'n' &&
           (run_[place + 2].code | 0x20) == 't' &&
           (place + 3 == run_.size() || !run_[place + 3].is_alphanumeric());
  }

  // Removes the longest row of atoms that is a known word, or else one atom.
  Piece take_longest(std::span<const size_t>& atoms) const {
    Piece piece{atoms[0], atoms[1]};
    size_t count = 1;
    // Most runs are a single word, and whether that is known changes nothing here.
    if (lexicon_ != nullptr && (atoms_.size() > 2 || run_[0].is_mark())) {
      // Without spaces every character is an atom, and most rows of them are longer than any word.
      constexpr size_t kRoomForAWrap = 2;
      const size_t most_bytes = run_[atoms[0]].is_unspaced()
                                    ? std::min(kMostBytes, lexicon_->longest_beyond_ascii() + kRoomForAWrap)
                                    : kMostBytes;
      while (count + 1 < atoms.size() && count < kMostAtoms && junctions_[atoms[count]].joint != Joint::cut &&
             text_of(characters({atoms[0], atoms[count + 1]})).size() <= most_bytes) {
        ++count;
      }
      for (;; --count) {
        piece.last = atoms[count];
        piece.known = lexicon_->knows(text_of(characters(piece)));
        if (piece.known || count == 1) break;
      }
    }
    atoms = atoms.subspan(count);
    return piece;
  }

  // Splitting helps only if it leads to known words. So "o'brien", "x-ray" and "a.m" are put together again.
  void append(const Piece& piece) {
    const size_t count = pieces_.size();
    const Joint joint = junctions_[piece.first].joint;
    size_t joined = 0;
    if (joint == Joint::gathering) {
      joined = !pieces_.back().known && !piece.known ? 1 : 0;
    } else if (joint == Joint::loose) {
      joined = stands_alone(pieces_.back()) && stands_alone(piece) ? 0 : 1;
    } else if (joint == Joint::hinge && count >= 2 && is_hinge(pieces_.back())) {
      joined = comes_apart(pieces_[count - 2], run_[piece.first - 1].code, piece) ? 0 : 2;
    }
    const Piece whole = joined == 0 ? piece : Piece{pieces_[count - joined].first, piece.last};
    pieces_.resize(count - joined);
    pieces_.push_back(whole);
  }

  bool is_hinge(const Piece& piece) const {
    return piece.last - piece.first == 1 && run_[piece.first].is_mark() &&
           junctions_[piece.first].joint == Joint::hinge;
  }

  bool stands_alone(const Piece& piece) const {
    return piece.known || (lexicon_ != nullptr && run_[piece.first].kind == Kind::digit &&
                           run_[piece.last - 1].kind == Kind::digit);
  }

  bool comes_apart(const Piece& left, int32_t mark, const Piece& right) const {
    const size_t shorter = std::min(left.last - left.first, right.last - right.first);
    const size_t longer = std::max(left.last - left.first, right.last - right.first);
    if (mark == '\'' && lexicon_ != nullptr && lexicon_->drops_apostrophes()) return true;
    if (mark == '.' && longer == 1) return false;
    // As in "Oslo/Zagreb", but not in "km/h" or "AT&T".
    const bool lists = (mark == '/' || mark == ':' || mark == '&') && shorter >= 3;
    return lists ? left.known || right.known : left.known && right.known;
  }

  const Splitting& splitting_;
  const Lexicon* lexicon_;
  Run run_;
  std::vector<Junction> junctions_;
  std::vector<size_t> atoms_;
  std::vector<Piece> pieces_;
};

bool is_plain_word(Run run) {
  return std::ranges::all_of(run.subspan(1),
                             [](const Character& each) {
                               return each.code >= 'a' && each.code <= 'z' && !each.after_thin_gap;
                             }) &&
         run[0].kind == Kind::letter && run[0].script == Script::spaced;
}

}  // namespace

std::vector<Token> Tokenizer::operator()(std::string_view text) const {
  std::vector<Token> tokens;
  RunSplitter splitter(splitting_, lexicon_);
  RunReader reader(text);
  for (Run run = reader.next(); !run.empty(); run = reader.next()) {
    if (splitting_.longest_affix() == 0 && is_plain_word(run)) {
      tokens.push_back({text_of(run), run.front().start, run.back().end, reader.gap()});
    } else {
      for (const RunSplitter::Piece& piece : splitter.pieces(run)) {
        const Run characters = splitter.characters(piece);
        const bool is_mark = splitter.is_mark(piece);
        tokens.push_back({text_of(characters), characters.front().start, characters.back().end,
                          piece.first == 0                ? reader.gap()
                          : characters.front().after_wrap ? Gap::line
                                                          : Gap::none,
                          is_mark, is_mark && !piece.known});
      }
    }
    require_within_limit(tokens);
  }
  return tokens;
}

std::string Tokenizer::bare_words(std::string_view text) const {
  std::string words;
  RunSplitter splitter(splitting_, nullptr);
  RunReader reader(text);
  for (Run run = reader.next(); !run.empty(); run = reader.next()) {
    const std::span<const size_t> atoms = splitter.atoms(run, /*splits_negation=*/true);
    for (size_t atom = 0; atom + 1 < atoms.size(); ++atom) {
      const RunSplitter::Piece piece{atoms[atom], atoms[atom + 1]};
      if (!splitter.is_mark(piece)) words += skeleton(text_of(splitter.characters(piece))) + ' ';
    }
  }
  return words;
}

std::vector<Token> split_at_blanks(std::string_view text) {
  std::vector<Token> tokens;
  for (int64_t position = 0; !text.empty(); ++position) {
    const char* first = text.data();
    if (io::take_code_point(text) < 0) fail("expected UTF-8 text, but character {} is not", position + 1);
    if (io::is_blank(*first)) continue;
    if (tokens.empty() || tokens.back().end != position)
      tokens.push_back({{first, text.data()}, position, 0, Gap::space});
    tokens.back().text = {tokens.back().text.data(), text.data()};
    tokens.back().end = position + 1;
    require_within_limit(tokens);
  }
  return tokens;
}

}  // namespace plait::text
