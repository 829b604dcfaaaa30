#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace plait {
class SharedBytes;
}

namespace plait::text {

// Neighbours may share a character, and a piece of nothing but spaces may be empty.
struct Piece {
  int32_t id = 0;
  uint32_t start = 0;  // in bytes of the text given, between characters
  uint32_t end = 0;
  uint32_t word = 0;  // counted from 0 in each text, as by Transformers' `word_ids`

  bool operator==(const Piece&) const = default;
};

// The tokenizer of a pretrained encoder: WordPiece, byte-level BPE or Unigram. It never changes, is cheap to
// copy, and may be used by any number of threads. See docs/subwords.md.
class Subwords {
 public:
  // From the folder's tokenizer.json, or else its vocab.txt.
  static Subwords read(const std::filesystem::path& checkpoint_folder);

  // The stored form is used as it lies, so these only check it. The first makes a copy.
  static Subwords from_bytes(std::string_view bytes, std::string_view name_in_errors);
  static Subwords in_place(const SharedBytes& bytes, std::string_view name_in_errors);
  std::string to_bytes() const;

  // Appends the pieces of the text, without `begin` and `end`. Throws, and appends nothing, if the text is
  // not UTF-8 or is past the limit.
  void split(std::string_view text, std::vector<Piece>& pieces) const;
  // The same for one word of a text that is already split, as if a space stood before it. A word that is
  // invisible may have no pieces.
  void split_word(std::string_view word, std::vector<int32_t>& ids) const;

  int32_t begin() const;    // [CLS] or <s>
  int32_t end() const;      // [SEP] or </s>
  int32_t unknown() const;  // [UNK] or <unk>
  int32_t size() const;
  // As the vocabulary spells it, such as "##ing" or "Ġthe".
  std::string_view piece(int32_t id) const;

 private:
  struct Parts;
  explicit Subwords(std::shared_ptr<const Parts> parts) : parts_(std::move(parts)) {}

  std::shared_ptr<const Parts> parts_;
};

}  // namespace plait::text
