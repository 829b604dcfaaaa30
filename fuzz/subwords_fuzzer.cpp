// The fuzzer of the subword tokenizers. Form feeds divide its input into a tokenizer.json or a vocab.txt, a
// tokenizer_config.json, a text, and damage to the stored form.

#include <cstring>
#include <optional>

#include "harness.h"
#include "plait/io/checksum.h"
#include "plait/io/text.h"
#include "plait/text/subwords/subwords.h"

namespace plait::fuzz {
namespace {

using text::Piece;
using text::Subwords;

std::vector<Piece> checked_pieces(const Subwords& subwords, std::string_view text) {
  std::vector<Piece> pieces;
  std::vector<int32_t> ids;
  const bool is_utf8 = io::find_invalid_utf8(text) == std::string_view::npos;
  require(accepts([&] { subwords.split(text, pieces); }) == is_utf8);
  require(accepts([&] { subwords.split_word(text, ids); }) == is_utf8);
  const auto is_boundary = [&](uint32_t at) { return at == text.size() || (text[at] & 0xC0) != 0x80; };
  for (uint32_t word = 0; const Piece& piece : pieces) {
    require(piece.start <= piece.end && piece.end <= text.size());
    require(is_boundary(piece.start) && is_boundary(piece.end));
    require(piece.word == word || piece.word == word + 1);
    word = piece.word;
    ids.push_back(piece.id);
  }
  // It throws for an id out of range.
  for (const int32_t id : ids) subwords.piece(id);
  return pieces;
}

// Each three bytes of `damage` are a place, and the bits to flip there.
std::string damaged(std::string bytes, std::string_view damage) {
  const size_t size = bytes.size() - sizeof(uint64_t);
  for (; damage.size() >= 3; damage.remove_prefix(3)) {
    const size_t place = static_cast<uint8_t>(damage[0]) + 256 * size_t{static_cast<uint8_t>(damage[1])};
    bytes[place % size] ^= damage[2];
  }
  const uint64_t checksum = io::crc64({bytes.data(), size});
  std::memcpy(&bytes[size], &checksum, sizeof checksum);
  return bytes;
}

}  // namespace

void try_subwords(std::string_view input) {
  accepts([&] { Subwords::from_bytes(input, "input"); });

  const std::filesystem::path folder = scratch("checkpoint");
  std::filesystem::remove_all(folder);
  std::filesystem::create_directory(folder);
  const std::string_view definition = take_until(input, "\f");
  write_file(folder / (definition.starts_with('{') ? "tokenizer.json" : "vocab.txt"), definition);
  if (const std::string_view config = take_until(input, "\f"); !config.empty())
    write_file(folder / "tokenizer_config.json", config);
  const std::string_view text = take_until(input, "\f");

  std::optional<Subwords> subwords;
  if (!accepts([&] { subwords = Subwords::read(folder); })) return;
  const std::vector<Piece> pieces = checked_pieces(*subwords, text);
  for (const Piece& piece : pieces)
    require(piece.id == subwords->unknown() ||
            (piece.id != subwords->begin() && piece.id != subwords->end()));

  const std::string stored = subwords->to_bytes();
  require(checked_pieces(Subwords::from_bytes(stored, "stored"), text) == pieces);
  if (accepts([&] { subwords = Subwords::from_bytes(damaged(stored, input), "damaged"); }))
    checked_pieces(*subwords, text);
}

}  // namespace plait::fuzz
