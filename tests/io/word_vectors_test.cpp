#include "plait/io/word_vectors.h"

#include "corpus/reading.h"
#include "support/errors.h"
#include "support/files.h"
#include "support/tensors.h"

namespace plait::io {
namespace {

using namespace plait::testing;
using ::testing::ElementsAre;

WordVectors read(std::string_view text, const std::function<bool(std::string_view)>& wanted = {}) {
  return read_word_vectors(Scratch().write("vectors.txt", text), wanted);
}

TEST(WordVectors, BothFormatsReadAlikeHoweverTheyAreSaved) {
  for (const char* text :
       {"7 0.5 -1\ncaf\u00e9 0 25\n. . . 2 3\n", "3 2\n7 .5 -1 \ncafe\u0301 1e-50 +2.5e1 \n. . . 2 3",
        "\xEF\xBB\xBF\r\n3\t2\r\n7\t0.5\t-1\r\n\r\n caf\u00e9  0 25\r\n. . .\t2 3\r\n\r\n"}) {
    const WordVectors vectors = read(text);
    EXPECT_THAT(vectors.words.names(), ElementsAre("7", "caf\u00e9", ". . ."));
    EXPECT_TRUE(Near(vectors.values, asarray(std::vector{0.5, -1., 0., 25., 2., 3.}, {3, 2}), 0));
  }
}

TEST(WordVectors, KeepsTheFirstVectorOfEachWantedWord) {
  const WordVectors vectors = read("a 1 2\nb 3 4\nc 5 6\na 7 8\n", [](auto word) { return word != "b"; });
  EXPECT_THAT(vectors.words.names(), ElementsAre("a", "c"));
  EXPECT_TRUE(Near(vectors.values, {1, 2, 5, 6}));
  EXPECT_EQ(vectors.listed, 4);
  EXPECT_EQ(vectors.repeated, 1);
  EXPECT_EQ(read("a 1 2", [](auto) { return false; }).values.shape(), (Shape{0, 2}));
}

TEST(WordVectors, AFewBadLinesAreSkippedAndCounted) {
  const WordVectors vectors = read(gzipped("caf\xE9 1 2\na 3 4\nb 5 6\n 7 8\nc nan 1\nd 9 10\ne 11 12\n"));
  EXPECT_THAT(vectors.words.names(), ElementsAre("a", "b", "d", "e"));
  EXPECT_TRUE(Near(vectors.values, {3, 4, 5, 6, 9, 10, 11, 12}));
  EXPECT_EQ(vectors.skipped, 3);
  EXPECT_THAT([] { read("a 0,5 1\nb 0,5 1\n", [](auto) { return false; }); },
              FailsWith("vectors.txt:1:", "'0,5'"));
}

TEST(WordVectors, AFileThatIsCutShortLoads) {
  for (const auto& [text, skipped, missing] :
       {std::tuple{"9 2\na 1 2\n", 0, 8}, {"9 2\na 1 2\nb 3 0.4", 1, 7}, {"a 1 2\nb 3", 1, 0}}) {
    const WordVectors vectors = read(text);
    EXPECT_THAT(vectors.words.names(), ElementsAre("a"));
    EXPECT_EQ(vectors.skipped, skipped);
    EXPECT_EQ(vectors.missing, missing);
  }
}

TEST(WordVectors, ABrokenFileNamesTheLineAndTheCause) {
  for (const auto& [text, place, cause] : {
           std::tuple{"a 1 2\nb 1\n", "vectors.txt:2:", "2 numbers, as the first line sets, got 1"},
           {"a 1 2\nb 1 2 3\n", "vectors.txt:2:", "got 3"},
           {"a 0,5 2\n", "vectors.txt:1:", "'0,5'"},
           {"a 1 nan\n", "vectors.txt:1:", "'nan'"},
           {"a,1,2\n", "vectors.txt:1:", "spaces between"},
           {"1 70000\n", "vectors.txt:1:", "65,536"},
           {"1 2\na 1 2\nb 3 4\n", "declares 1 vector", "holds 2"},
           {"\n", "vectors.txt", "empty"},
       }) {
    EXPECT_THAT([input = text] { read(input); }, FailsWith<FileError>(place, cause));
  }
  EXPECT_THAT([] { read_word_vectors(Scratch().write("news.bin", "1 2\n")); },
              FailsWith("news.bin", "plain text"));
}

}  // namespace
}  // namespace plait::io
