#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <utility>

#include "plait/io/ctf.h"
#include "plait/io/limits.h"
#include "plait/io/line_reader.h"
#include "plait/io/text.h"
#include "plait/io/word_list.h"
#include "support/errors.h"
#include "support/files.h"

namespace plait::io {
namespace {

using namespace std::string_literals;
using ::testing::ElementsAre;
using testing::FailsWith;
using testing::Scratch;
using Strings = std::vector<std::string>;
using Specs = std::vector<StreamSpec>;

constexpr StreamKind kDense = StreamKind::dense;
constexpr StreamKind kSparse = StreamKind::sparse;

std::string repeated(const std::string& text, int64_t times) {
  std::string result;
  for (int64_t i = 0; i < times; ++i) result += text;
  return result;
}

Strings lines_of(const std::string& bytes) {
  LineReader reader(Scratch().write("in.txt", bytes));
  Strings lines;
  for (std::string_view line; reader.next(line);) lines.emplace_back(line);
  return lines;
}

TEST(LineReader, HidesByteOrderMarksAndLineEnds) {
  EXPECT_THAT(lines_of("\xEF\xBB\xBFone\r\n\nzwölf\n\xEF\xBB\xBFlast"),
              ElementsAre("one", "", "zwölf", "last"));
  EXPECT_THAT(lines_of("one\r\rtwo\r"), ElementsAre("one", "", "two"));
  EXPECT_THAT(lines_of(""), ElementsAre());
}

TEST(LineReader, NamesTheCauseOfTextThatItCannotRead) {
  EXPECT_THAT([] { lines_of("ok\ncaf\xE9 au lait\n"); },
              FailsWith<FileError>("in.txt:2:", "UTF-8", "byte 4", "0xE9"));
  EXPECT_THAT([] { lines_of("o\0k\0a\0y\0s\0"s); }, FailsWith<FileError>("in.txt:1:", "UTF-8"));
  EXPECT_THAT([] { lines_of("\xED\xA0\x80"); }, FailsWith<FileError>("UTF-8"));
  EXPECT_THAT([] { lines_of("one\rtwo\nthree\n"); }, FailsWith<FileError>("in.txt:1:", "carriage return"));
  EXPECT_THAT([] { LineReader("absent.txt"); }, FailsWith<FileError>("absent.txt", "No such file"));
}

TEST(LineReader, TakesLinesUpToTheLimit) {
  const std::string longest(kMaxLineBytes, 'x');
  EXPECT_EQ(lines_of("a\n" + longest + "\nb").at(1).size(), longest.size());
  EXPECT_THAT([&] { lines_of("a\n" + longest + "x\n"); }, FailsWith<FileError>("in.txt:2:", "16 MiB"));
}

RC_GTEST_PROP(LineReader, GivesBackWhatWasWrittenAcrossItsBuffer, ()) {
  const auto lengths =
      *rc::gen::container<std::vector<int>>(6, rc::gen::resize(100, rc::gen::inRange(0, 90'000)));
  Strings lines;
  std::string bytes;
  for (const int length : lengths) bytes += lines.emplace_back(length, 'a' + length % 26) + "\r\n";
  RC_ASSERT(lines_of(bytes) == lines);
}

RC_GTEST_PROP(LineReader, GoesOnFromAnyPlaceAsItWouldHave, ()) {
  const Scratch scratch;
  const auto path =
      scratch.write("in.txt", *rc::gen::container<std::string>(rc::gen::element('a', '\r', '\n')));
  LineReader whole(path);
  Place place;
  std::string_view expected, line;
  for (std::string expected_problem, problem; whole.next(expected, expected_problem);) {
    LineReader resumed(path, place);
    RC_ASSERT(resumed.next(line, problem));
    RC_ASSERT(line == expected && problem == expected_problem);
    place = resumed.place();
  }
  RC_ASSERT(place.bytes == whole.place().bytes);
}

TEST(Text, KeepsControlCharactersFromTheTerminal) {
  EXPECT_EQ(printable("a\x1b[2J\xff\u009bé"), "a\\x1b[2J\\xff\\u009bé");
  EXPECT_EQ(in_quotes(repeated("é", 70)), "'" + repeated("é", 60) + "...'");
  EXPECT_EQ(with_commas(1302879), "1,302,879");
  EXPECT_EQ(with_commas(-100), "-100");
}

CtfFile ctf_of(const std::string& text, const Specs& specs = {{"w", kSparse, 5}}) {
  return read_ctf(Scratch().write("in.ctf", text), specs);
}

TEST(Ctf, SpacesTabsAndTheLastNewlineChangeNothing) {
  for (const char* text : {"7 |w 3:1\n", "7\t|w\t3:1\n", "7|w 3:1", "\n 7 |# a |# b |w 3:1 |# c \r\n\n"}) {
    const CtfFile file = ctf_of(text);
    ASSERT_EQ(file.sequences(), 1) << text;
    EXPECT_THAT(file.streams[0].expand(0), ElementsAre(0, 0, 0, 1, 0)) << text;
  }
  EXPECT_EQ(ctf_of("").sequences(), 0);
}

TEST(Ctf, IdsGroupLinesIntoSequences) {
  EXPECT_THAT(ctf_of("4 |w 0:1\n|w 1:1\n4 |w\n2 |other 1\n9 |w 2:1").streams[0].sequence_offsets,
              ElementsAre(0, 3, 3, 4));
  EXPECT_THAT(ctf_of("|w 0:1\n4 |w 1:1\n4 |w 2:1").streams[0].sequence_offsets, ElementsAre(0, 1, 2, 3));
}

TEST(Ctf, ReadsNumbersAsPeopleWriteThem) {
  EXPECT_THAT(ctf_of("|x 1 .5 5. -1e-005 +2 1e-50", {{"x", kDense, 7}}).streams[0].expand(0),
              ElementsAre(1, 0.5, 5, -1e-5F, 2, 0, 0));
}

TEST(Ctf, InfersKindsAndWidths) {
  const CtfFile file = read_ctf(Scratch().write("in.ctf", "0 |a\n1 |a 6:2 |b 1 2\n1 |b 3"));
  EXPECT_THAT(file.streams.at(0).expand(1), ElementsAre(0, 0, 0, 0, 0, 0, 2));
  EXPECT_THAT(file.streams.at(1).expand(1), ElementsAre(3, 0));
  EXPECT_THAT(file.streams.at(1).sequence_offsets, ElementsAre(0, 0, 2));
}

TEST(Ctf, ErrorsNameTheFileTheLineAndTheCause) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"7 |w 3:1 |w 4:1", "in.ctf:1: stream 'w' stands twice"},
      {"\n|# note\n| w 3:1", "in.ctf:3: expected a stream's name"},
      {"1 |w 1:1\n2 |w 1:1\n1 |w 1:1", "in.ctf:3: sequence 1 comes back"},
      {"1 |w 5:1", "in.ctf:1: stream 'w': index 5 is out of range"},
      {"1 |w -2:1", "expected 'index:value', got '-2:1'"},
      {"1 |w 2::2", "expected 'index:value'"},
      {"1 |w 2", "expected 'index:value'"},
      {"1 |w 2:", "expected 'index:value'"},
      {"x |w 1:1", "expected a sequence id"},
      {"12", "expected a sequence id"},
      {"1 |a 1 |b 2", "no stream 'w'; the file has 'a' and 'b'"},
      {repeated("1 |w\n", kMaxSequenceLength + 1), "in.ctf:100001: the sequence is longer"},
  };
  for (const auto& bad : cases) EXPECT_THAT([&] { ctf_of(bad.first); }, FailsWith<FileError>(bad.second));
  for (const std::string number : {"2,0", "2.0f", "2#0", "nan", "inf", "1e50", "+-1", "+"}) {
    EXPECT_THAT([&] { ctf_of("|x " + number, {{"x", kDense, 1}}); }, FailsWith("number, got '" + number));
  }
  EXPECT_THAT([] { ctf_of("|x 1 2", {{"x", kDense, 1}}); }, FailsWith("at most 1 value"));
  for (const std::string sample : {"", "1:2", "1:1 2:1"}) {
    EXPECT_THAT([&] { ctf_of("|x " + sample, {{"x", StreamKind::one_hot, 3}}); },
                FailsWith("expected one id"));
  }
}

TEST(Ctf, AHugeWidthCostsNoMemoryAndALargerOneIsRefused) {
  EXPECT_EQ(ctf_of("|x 1", {{"x", kDense, kMaxStreamWidth}}).streams[0].values.size(), 1);
  EXPECT_THAT([] { read_ctf(Scratch().write("in.ctf", "|x 99999999999:1")); }, FailsWith("out of range"));
}

struct CntkFiles : testing::PublicData {
  CntkFiles() : PublicData("ctf") {}
};

TEST_F(CntkFiles, GiveTheirListedCounts) {
  struct Case {
    const char* name;
    int64_t sequences;
    Specs specs;
    std::vector<int64_t> samples;
  };
  const std::vector<Case> cases = {
      {"1x2_dense.txt", 1, {{"F0", kDense, 100}}, {2}},
      {"1x10_dense.txt", 1, {{"F0", kDense, 10}}, {10}},
      {"1x10_sparse.txt", 1, {{"F0", kSparse, 100}}, {10}},
      {"3x5_MI_sparse.txt", 3, {{"F0", kSparse, 2}, {"F1", kSparse, 20}, {"F2", kSparse, 200}}, {15, 15, 15}},
      {"5x10_and_5x5_jagged.txt", 5, {{"F0", kDense, 10}, {"F1", kDense, 5}}, {25, 30}},
      {"space_separated.txt", 1, {{"F1", kDense, 15}, {"F2", kDense, 12}, {"F3", kDense, 1}}, {2, 2, 2}},
      {"empty_samples.txt", 3, {{"F0", kDense, 10}, {"F1", kSparse, 10}}, {6, 5}},
      {"ref_data_with_escape_sequences.txt", 3, {{"F0", kSparse, 100}, {"F1", kDense, 3}}, {9, 4}},
      {"contains_blank_lines.txt", 2, {{"features", kDense, 1}}, {2}},
      {"missing_trailing_newline.txt", 1, {{"features", kDense, 1}}, {2}},
  };
  for (const Case& expected : cases) {
    SCOPED_TRACE(expected.name);
    for (const CtfFile& file :
         {read_ctf(data(expected.name), expected.specs), read_ctf(data(expected.name))}) {
      EXPECT_EQ(file.sequences(), expected.sequences);
      ASSERT_EQ(file.streams.size(), expected.specs.size());
      for (size_t i = 0; i < file.streams.size(); ++i) {
        EXPECT_EQ(file.streams[i].samples(), expected.samples[i]);
        EXPECT_EQ(file.streams[i].spec.kind, expected.specs[i].kind);
      }
    }
  }
}

TEST_F(CntkFiles, EmptyAndShortSamplesEndInZeros) {
  const CtfFile file = read_ctf(data("empty_samples.txt"), Specs{{"F0", kDense, 10}, {"F1", kSparse, 10}});
  EXPECT_EQ(file.streams[0].expand(0), std::vector<float>(10));
  EXPECT_EQ(file.streams[1].expand(0), std::vector<float>(10));
  EXPECT_THAT(file.streams[0].expand(5), ElementsAre(-5.04812F, 0, 0, 0, 0, 0, 0, 0, 0, 0));
}

TEST_F(CntkFiles, GiveTheirListedErrors) {
  EXPECT_THAT([&] { read_ctf(data("duplicate_inputs.txt")); },
              FailsWith("duplicate_inputs.txt:1:", "'F2' stands twice"));
  const Specs specs = {{"A", kDense, 1}, {"B", kSparse, 10}};
  EXPECT_THAT([&] { read_ctf(data("invalid_inputs.txt"), specs); },
              FailsWith("invalid_inputs.txt:2:", "index 11 is out of range"));
}

TEST(WordList, NamesIdsByLineAndRefusesWhatWouldShiftThem) {
  const auto words_of = [](const char* text) {
    return read_word_list(Scratch().write("in.wl", text)).names();
  };
  EXPECT_THAT(words_of("\nto \r\nLa Paz\r\n\r\n"), ElementsAre("to", "La Paz"));
  EXPECT_THAT([&] { words_of("a\n\nb\n"); }, FailsWith<FileError>("in.wl:2:", "blank line"));
  EXPECT_THAT([&] { words_of("a\nb\na\n"); }, FailsWith<FileError>("in.wl:3:", "line 1"));
  EXPECT_THAT([&] { words_of(""); }, FailsWith<FileError>("empty"));
}

}  // namespace
}  // namespace plait::io
