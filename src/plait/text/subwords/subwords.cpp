#include "plait/text/subwords/subwords.h"

#include <algorithm>
#include <array>

#include "plait/core/format.h"
#include "plait/core/shared_bytes.h"
#include "plait/io/text.h"
#include "plait/text/subwords/parts/limits.h"
#include "plait/text/subwords/parts/splitter.h"

namespace plait::text {
namespace {

using namespace subwords;

// The first section of the stored form.
struct Summary {
  int32_t kind;
  int32_t begin;
  int32_t end;
  int32_t unknown;
};

constexpr std::array kKinds = {open_wordpiece, open_bpe, open_unigram};

std::string stored_form(const Definition& definition) {
  std::vector<uint32_t> starts = {0};
  std::string spellings;
  for (const Definition::Entry& piece : definition.pieces) {
    spellings += piece.text;
    starts.push_back(static_cast<uint32_t>(spellings.size()));
  }
  SectionWriter stored;
  stored.record(Summary{static_cast<int32_t>(definition.model.index()), definition.begin, definition.end,
                        definition.unknown});
  stored.array(starts);
  stored.text(spellings);
  std::visit([&](const auto& model) { store(model, definition, stored); }, definition.model);
  return stored.finish();
}

void require_text(std::string_view text) {
  if (text.size() > kMaxTextBytes)
    fail("a text to split into subwords is longer than the limit of {} MiB", kMaxTextBytes >> 20);
  uint8_t bits = 0;
#pragma GCC unroll 8
  for (const char byte : text) bits |= static_cast<uint8_t>(byte);
  if (bits < 0x80) return;
  if (const size_t place = io::find_invalid_utf8(text); place != std::string_view::npos)
    fail("expected UTF-8 text, but byte {} is not", place + 1);
}

}  // namespace

struct Subwords::Parts {
  SharedBytes bytes;
  Summary summary{};
  std::span<const uint32_t> starts;
  std::string_view spellings;
  std::unique_ptr<const Splitter> splitter;
};

Subwords Subwords::read(const std::filesystem::path& checkpoint_folder) {
  const std::filesystem::path json = checkpoint_folder / "tokenizer.json";
  const std::filesystem::path vocab = checkpoint_folder / "vocab.txt";
  // A link that leads nowhere is a damaged download, and no reason to take the other file.
  const auto is_there = [](const std::filesystem::path& path) {
    std::error_code error;
    return std::filesystem::exists(std::filesystem::symlink_status(path, error));
  };
  if (!is_there(json) && !is_there(vocab))
    fail<FileError>("{}: expected a folder with tokenizer.json or vocab.txt", checkpoint_folder.string());
  const Definition definition = is_there(json) ? read_tokenizer_json(json) : read_vocab_txt(vocab);
  return in_place(stored_form(definition), definition.file);
}

Subwords Subwords::from_bytes(std::string_view bytes, std::string_view name_in_errors) {
  return in_place(std::string(bytes), name_in_errors);
}

Subwords Subwords::in_place(const SharedBytes& bytes, std::string_view name_in_errors) {
  const auto parts = std::make_shared<Parts>();
  const bool aligned = reinterpret_cast<uintptr_t>(bytes.data()) % kSectionAlignment == 0;
  parts->bytes = aligned ? bytes : SharedBytes(std::string(std::string_view(bytes)));

  SectionReader stored(parts->bytes, name_in_errors);
  const Summary summary = parts->summary = stored.record<Summary>();
  const std::span<const uint32_t> starts = parts->starts = stored.array<uint32_t>();
  parts->spellings = stored.text();
  const int64_t count = std::ssize(starts) - 1;
  stored.require(count > 0 && count <= kMaxPieces && std::ranges::is_sorted(starts) &&
                     starts.back() == parts->spellings.size(),
                 "the vocabulary");
  for (const int32_t id : {summary.begin, summary.end, summary.unknown})
    stored.require(id >= 0 && id < count, "a special piece");
  stored.require(summary.kind >= 0 && summary.kind < std::ssize(kKinds), "the kind");
  parts->splitter = kKinds[summary.kind](stored, {static_cast<int32_t>(count), summary.unknown});
  stored.finish();
  return Subwords(parts);
}

std::string Subwords::to_bytes() const { return std::string(std::string_view(parts_->bytes)); }

void Subwords::split(std::string_view text, std::vector<Piece>& pieces) const {
  require_text(text);
  parts_->splitter->split(text, /*is_word=*/false, pieces);
}

void Subwords::split_word(std::string_view word, std::vector<int32_t>& ids) const {
  constexpr size_t kMostKept = 4096;
  thread_local std::vector<Piece> pieces;
  require_text(word);
  pieces.clear();
  parts_->splitter->split(word, /*is_word=*/true, pieces);
  for (const Piece& piece : pieces) ids.push_back(piece.id);
  if (pieces.capacity() > kMostKept) pieces = std::vector<Piece>();
}

int32_t Subwords::begin() const { return parts_->summary.begin; }
int32_t Subwords::end() const { return parts_->summary.end; }
int32_t Subwords::unknown() const { return parts_->summary.unknown; }
int32_t Subwords::size() const { return static_cast<int32_t>(parts_->starts.size()) - 1; }

std::string_view Subwords::piece(int32_t id) const {
  if (id < 0 || id >= size())
    fail<IndexError>("expected the id of a piece, from 0 to {}, got {}", size() - 1, id);
  return parts_->spellings.substr(parts_->starts[id], parts_->starts[id + 1] - parts_->starts[id]);
}

}  // namespace plait::text
