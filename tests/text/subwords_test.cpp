// Small tokenizers whose answers can be worked out by hand. tests/python/subwords_test.py has the real ones.

#include "plait/text/subwords/subwords.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <random>

#include "plait/core/format.h"
#include "plait/core/shared_bytes.h"
#include "plait/io/checksum.h"
#include "plait/io/json.h"
#include "plait/io/text.h"
#include "support/errors.h"
#include "support/files.h"

namespace plait::text {
namespace {

using ::testing::ElementsAre;
using testing::FailsWith;
using testing::Scratch;
using Strings = std::vector<std::string>;
using Files = std::map<std::string, std::string>;

Subwords read_files(const Files& files) {
  const Scratch folder;
  for (const auto& [name, bytes] : files) folder.write(name, bytes);
  return Subwords::read(folder.path());
}

Subwords read_json(const std::string& json) { return read_files({{"tokenizer.json", json}}); }

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  return text.replace(text.find(from), from.size(), to);
}

std::string vocab_of(const Strings& pieces) {
  io::Value::Table table;
  for (const std::string& piece : pieces) table.push_back({piece, std::ssize(table)});
  return io::to_json(table);
}

const char* const kVocabTxt =
    "[PAD]\n[UNK]\n[CLS]\n[SEP]\nun\nuna\n##ff\n##able\nCafé\ncafe\n$\n東\na\n##a\n";

const std::string kWordPiece = R"({
  "added_tokens": [{"id": 0, "content": "[UNK]", "special": true}],
  "truncation": {"max_length": 2},
  "normalizer": {"type": "BertNormalizer", "strip_accents": null, "lowercase": true},
  "pre_tokenizer": {"type": "BertPreTokenizer"},
  "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["end", 2]},
  "model": {"type": "WordPiece", "unk_token": "[UNK]", "vocab": {"[UNK]": 0, "[CLS]": 1, "end": 2, "a": 3, "##a": 4}}
})";

const std::string kUnigram = R"({
  "normalizer": {"type": "Precompiled", "precompiled_charsmap": ""},
  "pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always"},
  "post_processor": {"type": "BertProcessing", "cls": ["<s>", 0], "sep": ["</s>", 1]},
  "model": {"type": "Unigram", "unk_id": 2, "vocab": [["<s>", 0], ["</s>", 0], ["<unk>", 0], ["▁", -2], ["▁a", -1],
    ["▁ab", -9.5], ["b", -3], ["bc", -1.5], ["c", -1e0], ["▁c", -2.5]]}
})";

std::string bpe_json(const std::vector<std::pair<std::string, std::string>>& merges) {
  Strings pieces = {"<s>", "</s>", "<unk>", "bca"};
  for (int32_t letter = '!'; letter < 256 + 68; ++letter) {
    if (letter < 0x7F || (letter > 0xA0 && letter != 0xAD))
      io::append_code_point(pieces.emplace_back(), letter);
  }
  Strings lines;
  for (const auto& [left, right] : merges) {
    lines.push_back(formatted("{} {}", left, right));
    if (std::ranges::count(pieces, left + right) == 0) pieces.push_back(left + right);
  }
  return formatted(R"({{
    "pre_tokenizer": {{"type": "ByteLevel", "add_prefix_space": false}},
    "post_processor": {{"type": "RobertaProcessing", "cls": ["<s>", 0], "sep": ["</s>", 1], "add_prefix_space": false}},
    "model": {{"type": "BPE", "vocab": {}, "merges": {}}}}})",
                   vocab_of(pieces), io::to_json(io::Value::list_of(lines)));
}

const std::string kBpe = bpe_json({{"b", "c"}, {"a", "b"}, {"Ġ", "a"}, {"Ġa", "bc"}, {"'", "s"}, {"a", "a"}});

// Each piece as "spelling|the text that it covers|word".
Strings shown(const Subwords& subwords, std::string_view text) {
  std::vector<Piece> pieces;
  subwords.split(text, pieces);
  Strings lines;
  for (const auto [id, start, end, word] : pieces)
    lines.push_back(formatted("{}|{}|{}", subwords.piece(id), text.substr(start, end - start), word));
  return lines;
}

Strings of_word(const Subwords& subwords, std::string_view word) {
  std::vector<int32_t> ids;
  subwords.split_word(word, ids);
  Strings spellings;
  for (const int32_t id : ids) spellings.emplace_back(subwords.piece(id));
  return spellings;
}

std::string random_word(std::mt19937& random, size_t longest) {
  std::string word(1 + random() % longest, ' ');
  for (char& letter : word) letter = static_cast<char>('a' + random() % 3);
  return word;
}

TEST(Subwords, WordPieceTakesTheLongestPiecesOfNormalizedWords) {
  const Subwords bert = read_files({{"vocab.txt", kVocabTxt}});
  EXPECT_THAT(shown(bert, " Unaff\u00ADable\tCAFÉ$a東a unx"),
              ElementsAre("una|Una|0", "##ff|ff|0", "##able|able|0", "cafe|CAFÉ|1", "$|$|2", "a|a|3",
                          "東|東|4", "a|a|5", "[UNK]|unx|6"));
  EXPECT_EQ(of_word(bert, std::string(100, 'a')).size(), 100);
  EXPECT_THAT(of_word(bert, std::string(101, 'a')), ElementsAre("[UNK]"));
  EXPECT_THAT(of_word(bert, "\u200B"), ElementsAre());
  EXPECT_THAT((std::array{bert.unknown(), bert.begin(), bert.end(), bert.size()}), ElementsAre(1, 2, 3, 14));

  const Subwords cased =
      read_files({{"vocab.txt", kVocabTxt}, {"tokenizer_config.json", R"({"do_lower_case": false})"}});
  EXPECT_THAT(of_word(cased, "Café Una"), ElementsAre("Café", "[UNK]"));
}

TEST(Subwords, BpeMergesByRankAndTrimsSpacesFromOffsets) {
  const Subwords bpe = read_json(kBpe);
  EXPECT_THAT(shown(bpe, "abc  abc's é"),
              ElementsAre("a|a|0", "bc|bc|0", "Ġ||1", "Ġabc|abc|2", "'s|'s|3", "Ġ||4", "Ã|é|4", "©|é|4"));
  EXPECT_THAT(of_word(bpe, "abc"), ElementsAre("Ġabc"));
  EXPECT_THAT(of_word(bpe, ""), ElementsAre());
  // The vocabulary has this word, but no merge leads to it.
  EXPECT_THAT(shown(bpe, "bca"), ElementsAre("bc|bc|0", "a|a|0"));
  EXPECT_EQ(bpe.unknown(), 2);
}

TEST(Subwords, UnigramTakesTheBestSumAndJoinsUnknowns) {
  EXPECT_THAT(
      shown(read_json(kUnigram), "ab abc c é東b"),
      ElementsAre("▁a|a|0", "b|b|0", "▁a| a|1", "bc|bc|1", "▁c| c|2", "▁| |3", "<unk>|é東|3", "b|b|3"));
}

TEST(Subwords, NoTextGivesASpecialPiece) {
  EXPECT_THAT(of_word(read_json(kWordPiece), "end"), ElementsAre("[UNK]"));
  EXPECT_THAT(of_word(read_json(kUnigram), "<s>"), ElementsAre("▁", "<unk>"));
  const std::string ends_in_ab = replaced(bpe_json({{"a", "b"}}), R"(["</s>", 1])", R"(["ab", 260])");
  EXPECT_EQ(read_json(ends_in_ab).piece(260), "ab");
  EXPECT_THAT(shown(read_json(ends_in_ab), "ab"), ElementsAre("a|a|0", "b|b|0"));
}

TEST(Subwords, WordPieceEqualsAPlainSearchOnRandomVocabularies) {
  std::mt19937 random(1);
  Strings pieces;
  std::string lines = "[UNK]\n[CLS]\n[SEP]\n";
  for (int i = 0; i < 3000; ++i)
    lines += pieces.emplace_back((i % 2 == 0 ? "" : "##") + random_word(random, 9)) + "\n";
  std::ranges::sort(pieces);
  const Subwords subwords = read_files({{"vocab.txt", lines}});
  for (int trial = 0; trial < 200; ++trial) {
    const std::string word = random_word(random, 20);
    Strings expected;
    for (size_t start = 0, end = word.size(); start < end;) {
      const std::string piece = (start == 0 ? "" : "##") + word.substr(start, end - start);
      if (std::ranges::binary_search(pieces, piece)) {
        expected.push_back(piece);
        start = std::exchange(end, word.size());
      } else if (--end == start) {
        expected = {"[UNK]"};
      }
    }
    ASSERT_EQ(of_word(subwords, word), expected) << word;
  }
}

TEST(Subwords, BpeEqualsPlainMergingOnShortAndLongWords) {
  std::mt19937 random(2);
  Strings pieces = {"a", "b", "c"};
  std::vector<std::pair<std::string, std::string>> merges;
  while (merges.size() < 25) {
    const std::pair merge(pieces[random() % pieces.size() / 2], pieces[random() % pieces.size()]);
    if (std::ranges::count(merges, merge) > 0) continue;
    merges.push_back(merge);
    pieces.push_back(merge.first + merge.second);
  }
  std::ranges::shuffle(merges, random);
  const Subwords subwords = read_json(bpe_json(merges));
  for (int trial = 0; trial < 40; ++trial) {
    const std::string word = random_word(random, 100);
    Strings expected = {"Ġ"};
    for (const char letter : word) expected.emplace_back(1, letter);
    for (size_t rank = 0; rank < merges.size();) {
      const auto left = std::ranges::adjacent_find(expected, [&](const std::string& a, const std::string& b) {
        return a == merges[rank].first && b == merges[rank].second;
      });
      rank = left == expected.end() ? rank + 1 : 0;
      if (rank > 0) continue;
      *left += left[1];
      expected.erase(left + 1);
    }
    ASSERT_EQ(of_word(subwords, word), expected) << word;
  }
}

TEST(Subwords, SplitAppendsAndBadTextAddsNothing) {
  for (const std::string& json : {kWordPiece, kBpe, kUnigram}) {
    const Subwords subwords = read_json(json);
    std::vector<Piece> pieces;
    subwords.split("a", pieces);
    subwords.split("", pieces);
    subwords.split("a", pieces);
    for (const char* bad : {"a \xFF", "a \xC3", "a \xED\xA0\x80", "a \xC0\x80"})
      EXPECT_THAT([&] { subwords.split(bad, pieces); }, FailsWith("UTF-8", "byte 3"));
    EXPECT_THAT([&] { subwords.split(std::string((32 << 20) + 1, 'a'), pieces); },
                FailsWith("limit of 32 MiB"));
    ASSERT_EQ(pieces.size(), 2);
    EXPECT_EQ(pieces[0], pieces[1]);
    EXPECT_THAT([&] { subwords.piece(-1); }, FailsWith<IndexError>("got -1"));
  }
}

TEST(Subwords, WhatIsNotImplementedOrNotValidIsRefusedByName) {
  const std::string model = R"("model": {)";
  const std::vector<std::array<std::string, 4>> cases = {
      {kWordPiece, "BertNormalizer", "NFKC", "normalizer: plait does not implement 'NFKC'"},
      {kWordPiece, "BertPreTokenizer", "Whitespace", "pre_tokenizer: plait does not implement 'Whitespace'"},
      {kWordPiece, R"({"type": "BertPreTokenizer"})", "null", "WordPiece without 'BertPreTokenizer'"},
      {kWordPiece, "BertProcessing", "ByteLevel", "post_processor: plait does not implement 'ByteLevel'"},
      {kWordPiece, "BertProcessing", "TemplateProcessing", "a template other than"},
      {kWordPiece, R"("WordPiece")", R"("WordLevel")", "'WordLevel'"},
      {kWordPiece, R"("special": true)", R"("special": false)", "not special, such as '[UNK]'"},
      {kWordPiece, R"("lowercase": true)", R"("lowercase": 1)", "normalizer.lowercase to be true or false"},
      {kWordPiece, R"("a": 3)", R"("a": 4)", "'a' and '##a' both have the id 4"},
      {kWordPiece, R"("a": 3)", R"("a": -3)", "got -3"},
      {kWordPiece, R"("a": 3)", R"("a": 1000000)", "limit of 1,000,000 pieces"},
      {kWordPiece, "##a", std::string(1025, 'a'), "limit of 1,024 bytes"},
      {kWordPiece, R"(["end", 2])", R"(["end", 5])", "post_processor.sep to be the id of a piece"},
      {kBpe, model, model + R"("dropout": 0.1, )", "model.dropout"},
      {kBpe, model, model + R"("ignore_merges": true, )", "model.ignore_merges"},
      {kBpe, model, model + R"("end_of_word_suffix": "</w>", )", "'</w>'"},
      {kBpe, R"("b c")", R"("b x")", "lacks 'bx', which a merge needs"},
      {kBpe, R"("z")", R"("zz")", "lacks the byte 0x7a"},
      {kUnigram, model, model + R"("byte_fallback": true, )", "model.byte_fallback"},
      {kUnigram, "always", "never", "prepend_scheme: plait does not implement 'never'"},
      {kUnigram, R"("unk_id": 2)", R"("unk_id": 10)", "model.unk_id"},
      {kUnigram, R"(map": "")", R"(map": "?")", "Base64"},
      {kUnigram, R"(map": "")", R"(map": "AAEAAA==")", "precompiled_charsmap"},
      {kUnigram, "]]}", "]", "expected JSON"},
  };
  for (const std::array<std::string, 4>& row : cases)
    EXPECT_THAT([&] { read_json(replaced(row[0], row[1], row[2])); },
                FailsWith<FileError>("tokenizer.json", row[3]));

  const std::vector<std::array<std::string, 3>> beside_vocab = {
      {"tokenizer_config.json", R"({"tokenizer_class": "BertJapaneseTokenizer"})", "'BertJapaneseTokenizer'"},
      {"tokenizer_config.json", R"({"do_basic_tokenize": false})", "do_basic_tokenize"},
      {"tokenizer_config.json", R"({"added_tokens_decoder": {"14": {"content": "covid"}}})", "'covid'"},
      {"added_tokens.json", R"({"covid": 14})", "'covid'"},
      {"special_tokens_map.json", R"({"cls_token": "<s>"})", "lacks the special piece '<s>'"},
      {"vocab.txt", "[UNK]\n\xFF\n", "vocab.txt:2: expected UTF-8"},
  };
  for (const std::array<std::string, 3>& row : beside_vocab)
    EXPECT_THAT([&] { read_files({{row[0], row[1]}, {"vocab.txt", kVocabTxt}}); },
                FailsWith<FileError>(row[2]));

  const Scratch folder;
  EXPECT_THAT([&] { Subwords::read(folder.path()); }, FailsWith<FileError>("tokenizer.json or vocab.txt"));
  std::filesystem::resize_file(folder.write("tokenizer.json", ""), (64 << 20) + 1);
  EXPECT_THAT([&] { Subwords::read(folder.path()); }, FailsWith<FileError>("limit of 64 MiB"));
}

const char* const kSample = "aaa abc's  bca É東 c";

TEST(Subwords, TheStoredFormGivesTheSamePiecesWhereverItLies) {
  for (const std::string& json : {kWordPiece, kBpe, kUnigram}) {
    const Subwords subwords = read_json(json);
    const std::string bytes = subwords.to_bytes();
    EXPECT_EQ(read_json(json).to_bytes(), bytes);
    EXPECT_EQ(shown(Subwords::from_bytes(bytes, "stored"), kSample), shown(subwords, kSample));
    const Subwords shifted =
        Subwords::in_place(SharedBytes("x" + bytes).part(1, std::ssize(bytes)), "stored");
    EXPECT_EQ(shown(shifted, kSample), shown(subwords, kSample));
  }
}

// Models hold this form, so these files must keep their meaning.
TEST(Subwords, TheFirstStoredFormatStillOpens) {
  for (const auto& [name, json] : Files{{"wordpiece", kWordPiece}, {"bpe", kBpe}, {"unigram", kUnigram}}) {
    const std::string bytes =
        testing::read_file(testing::source_path("tests/text/subwords-v1") / (name + ".bin"));
    EXPECT_EQ(shown(Subwords::from_bytes(bytes, name), kSample), shown(read_json(json), kSample));
  }
}

TEST(Subwords, DamageIsRefusedOrHarmless) {
  std::mt19937 random(3);
  for (const std::string& json : {kWordPiece, kBpe, kUnigram}) {
    const std::string whole = read_json(json).to_bytes();
    const size_t size = whole.size() - sizeof(uint64_t);
    int opened = 0;
    for (int trial = 0; trial < 500; ++trial) {
      EXPECT_THAT([&] { Subwords::from_bytes(whole.substr(0, random() % whole.size()), "cut"); },
                  FailsWith<FileError>("cut: "));
      std::string bytes = whole;
      bytes[random() % size] ^= static_cast<char>(1 << random() % 8);
      EXPECT_THAT([&] { Subwords::from_bytes(bytes, "changed"); }, FailsWith<FileError>("changed: "));

      const uint64_t checksum = io::crc64({bytes.data(), size});
      std::memcpy(&bytes[size], &checksum, sizeof checksum);
      try {
        // This throws another error for an id or an offset out of range.
        shown(Subwords::from_bytes(bytes, "forged"), kSample);
        ++opened;
      } catch (const FileError& error) {
        EXPECT_THAT(error.what(), ::testing::StartsWith("forged: "));
      }
    }
    EXPECT_GT(opened, 0);
  }
}

}  // namespace
}  // namespace plait::text
