#include "plait/text/tokenizer.h"

#include "plait/io/text.h"
#include "plait/text/known_values.h"
#include "plait/text/sentences.h"
#include "plait/text/splitting_learner.h"
#include "support/errors.h"
#include "support/scripts.h"

namespace plait::text {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using Strings = std::vector<std::string>;

data::Vocabulary vocabulary_of(const Strings& words) {
  data::Vocabulary vocabulary;
  for (const std::string& word : words) vocabulary.add(word);
  return vocabulary;
}

// The tokens, with a space between them.
std::string split(const std::string& text, const Strings& words = {}, const Splitting& splitting = {}) {
  const data::Vocabulary vocabulary = vocabulary_of(words);
  const Lexicon lexicon(vocabulary, {}, /*normalized=*/true);
  std::string tokens;
  for (const Token& token : Tokenizer(splitting, &lexicon)(text))
    tokens.append(tokens.empty() ? "" : " ").append(token.text);
  return tokens;
}

// From texts with their entities in brackets.
SplittingLearner learner_of(const Strings& texts) {
  SplittingLearner learner;
  for (std::string_view marked : texts) {
    std::string text;
    std::vector<data::Mention> mentions;
    for (int64_t position = 0; !marked.empty();) {
      const int32_t code_point = io::take_code_point(marked);
      if (code_point == '[') mentions.push_back({position});
      if (code_point == ']') mentions.back().end = position;
      if (code_point == '[' || code_point == ']') continue;
      io::append_code_point(text, code_point);
      ++position;
    }
    learner.observe_text(text, mentions, "", 1);
  }
  return learner;
}

std::string split_like(const std::string& example, const std::string& text) {
  return split(text, {}, learner_of({example}).learned());
}

// With these tokens as its only training sentence.
std::string split_like_tokens(const Strings& tokens, const std::vector<Stretch>& spans,
                              const std::string& text) {
  SplittingLearner learner;
  learner.observe_tokens(std::vector<std::string_view>(tokens.begin(), tokens.end()), spans);
  Strings words;
  for (const std::string& token : tokens) words.push_back(normalize(token));
  return split(text, words, learner.learned());
}

TEST(Tokenizer, SplitsAsTheVocabularyDoes) {
  EXPECT_EQ(split("I'd", {"i", "i'd"}), "I'd");
  EXPECT_EQ(split("I’d", {"i", "'d"}), "I ’d");
  EXPECT_EQ(split("what's zed's", {"what", "s"}), "what ' s zed ' s");
  EXPECT_EQ(split("zed's", {"what's", "s"}), "zed's");
  EXPECT_EQ(split("don't DON’T", {"do", "n't"}), "do n't DO N’T");
  EXPECT_EQ(split("(St. Louis,Denver)?", {"st."}), "( St. Louis , Denver ) ?");
  EXPECT_EQ(split("round-trip", {"round", "trip"}), "round - trip");
  EXPECT_EQ(split("Oslo/Zagreb km/h", {"oslo", "h"}), "Oslo / Zagreb km/h");
  EXPECT_EQ(split("去北京吧", {"北京"}), "去 北京 吧");
  EXPECT_EQ(split("去北\r\n京\n吧", {"北京"}), "去 北\r\n京 吧");
  EXPECT_EQ(split("ไปลำปางไหม", {"ไป", "ไหม"}), "ไป ลำปาง ไหม");
}

TEST(Tokenizer, KeepsUnknownWordsAndAddressesWhole) {
  EXPECT_EQ(split("a.m.", {"a", "m"}), "a.m .");
  EXPECT_EQ(split("O'Brien's\u00A0x-ray #tbt @a_b_!", {"'s"}), "O'Brien 's x-ray #tbt @a_b_ !");
  EXPECT_EQ(split("(see http://a.b/c?d=1&e=2), me.too@a.org.", {"a", "b", "c", "me", "too"}),
            "( see http://a.b/c?d=1&e=2 ) , me.too@a.org .");
  EXPECT_EQ(split("C++, C# Ke$ha a+b a->5"), "C++ , C# Ke$ha a + b a - > 5");
  EXPECT_EQ(split("Oslo.Thanks St.Louis Amazon.com"), "Oslo . Thanks St.Louis Amazon.com");
}

TEST(Tokenizer, KeepsAllOfANumber) {
  for (const char* number :
       {"-18",   "−18", "–18",       "+5",       ".50",        "-.5",      "-$5",      "3.50",
        "1,000", "1/2", "10-12",     "10:30",    "1\u202F000", "1\u200B8", "1\u00AD8", "－１８．５",
        "5k",    "-½",  "−\u202F18", "1\u007F5", "<5",         "~4",       "18+"}) {
    EXPECT_EQ(split("to (" + std::string(number) + ").", {"0", "00", "000", "-", ".", "/"}),
              "to ( " + std::string(number) + " ) .");
  }
  EXPECT_EQ(split("wait...5 or--5 5%-6% $3 温度-5 到.5 1，2"),
            "wait . . . 5 or - - 5 5 % - 6 % $ 3 温 度 -5 到 .5 1 ， 2");
}

TEST(Tokenizer, LeavesInvisibleCharactersOffTheEdges) {
  EXPECT_EQ(split("\uFEFFto \u200EOs\u00ADlo\u200E \u200B"), "to Os\u00ADlo");
  EXPECT_EQ(split("fly\u200Bto Os\u200Blo", {"fly", "to", "oslo"}), "fly to Os\u200Blo");
  EXPECT_EQ(split("ok👍🏽👍❤\uFE0F🇳🇴🇸🇪👩\u200D💻 \u0301"), "ok 👍🏽👍 ❤\uFE0F 🇳🇴 🇸🇪 👩\u200D💻 \u0301");
}

TEST(Tokenizer, RefusesWhatIsNoTextOrTooLong) {
  EXPECT_THAT([] { split("caf\xE9"); }, testing::FailsWith("UTF-8", "character 4"));
  EXPECT_THAT([] { split(std::string(Tokenizer::kMostTokens + 1, '!')); },
              testing::FailsWith("1,000,000 tokens"));
}

TEST(Tokenizer, OffsetsSliceAnyTextAndLoseNothingVisible) {
  const data::Vocabulary words = vocabulary_of({"to", "st.", "'", "n't", "北京", "ไป", "-00", "👍"});
  const Lexicon lexicon(words, {}, /*normalized=*/true);
  const Splitting none;
  const Splitting many = learner_of({"[a]'s [4]:[5][kg] [대구]까지 ب[عمان] @[a] -[5] ไป"}).learned();
  std::mt19937 generator(1);
  for (int round = 0; round < 2000; ++round) {
    const std::string text = testing::random_text(generator, 12);
    const std::vector<size_t> bytes = io::code_point_starts(text);
    int64_t position = 0;
    std::string between;
    for (const Token& token : Tokenizer(round % 2 == 0 ? none : many, &lexicon)(text)) {
      ASSERT_TRUE(position <= token.start && token.start < token.end) << text;
      ASSERT_EQ(token.text, text.substr(bytes.at(token.start), bytes.at(token.end) - bytes[token.start]));
      between += text.substr(bytes[position], bytes[token.start] - bytes[position]);
      position = token.end;
    }
    between += text.substr(bytes[position]);
    for (std::string_view rest = between; !rest.empty();) {
      ASSERT_THAT(std::u32string(U" \t\r\n\u200B\u200D\u00AD\u00A0\u202E\uFEFF"),
                  ::testing::Contains(static_cast<char32_t>(io::take_code_point(rest))))
          << text;
    }
  }
}

TEST(SplittingLearner, EachKindOfBoundaryIsReachableInUnseenWords) {
  EXPECT_EQ(split_like("[Jun]'s", "Zelda’s x-ray"), "Zelda ’ s x-ray");
  EXPECT_EQ(split_like("[3]:[36]", "4:37 3.5"), "4 : 37 3.5");
  EXPECT_EQ(split_like("[Oslo]-[Rome]", "Lima-Kyiv 3-4 a/b"), "Lima - Kyiv 3 - 4 a/b");
  EXPECT_EQ(split_like("[OSL]/[FCO]", "LIM/KBP http://a/b"), "LIM / KBP http://a/b");
  EXPECT_EQ(split_like("[69][kg]", "122g B52"), "122 g B52");
  EXPECT_EQ(split_like("[AA][12]", "SK4 5k"), "SK 4 5k");
  EXPECT_EQ(split_like("@[ada] #Visit[Oslo]", "@bo #SeeRome"), "@ bo #See Rome");
  EXPECT_EQ(split_like("[부산]까지", "대구로 KTX를"), "대 구 로 KTX 를");
  EXPECT_EQ(split_like("ไป[ลำปาง]", "ไปเก็ต"), "ไ ป เ ก็ ต");
  EXPECT_EQ(split_like("ب[عمان]", "بدبي دبي"), "ب دبي دبي");
  EXPECT_EQ(split_like("ب[عمان]", "بـدبي"), "بـ دبي");
  EXPECT_EQ(split_like("[Oulu]ssa", "PORISSA Pori"), "PORI SSA Pori");
  EXPECT_EQ(split_like("[Oslo], [-5]", "Oslo's 4:37 -5"), "Oslo's 4:37 -5");
}

TEST(SplittingLearner, TheEntitiesOfAnyTextEndBetweenTokens) {
  std::mt19937 generator(2);
  for (int round = 0; round < 2000; ++round) {
    const std::string text = testing::random_text(generator, 8);
    std::vector<Character> characters;
    RunReader reader(text);
    for (auto run = reader.next(); !run.empty(); run = reader.next())
      characters.insert(characters.end(), run.begin(), run.end());
    if (characters.empty()) continue;
    const size_t first = generator() % characters.size();
    const data::Mention entity{characters[first].start,
                               characters[first + generator() % (characters.size() - first)].end};
    SplittingLearner learner;
    learner.observe_text(text, {&entity, 1}, "", 1);
    const Splitting splitting = learner.learned();
    const std::vector<Token> tokens = Tokenizer(splitting)(text);
    ASSERT_EQ(std::ranges::count(tokens, entity.start, &Token::start), 1) << text << " from " << entity.start;
    ASSERT_EQ(std::ranges::count(tokens, entity.end, &Token::end), 1) << text << " to " << entity.end;
  }
}

TEST(SplittingLearner, ARareSlipCutsNoWord) {
  Strings texts(30, "to [Rome]");
  texts.push_back("to [Osl]o");
  const SplittingLearner learner = learner_of(texts);
  EXPECT_THAT(learner.learned().rules(), IsEmpty());
  EXPECT_EQ(learner.widened_slips().example, "Osl]o");
  EXPECT_EQ(learner.followed_slips().count, 0);
}

TEST(SplittingLearner, TypedTextIsSplitAsTheTokensWere) {
  EXPECT_EQ(split_like_tokens({"hi", "@", "ada", "#", "tbt"}, {}, "@bo #fun"), "@ bo # fun");
  EXPECT_EQ(split_like_tokens({"hi", "@ada", "#tbt"}, {}, "@bo #fun"), "@bo #fun");
  EXPECT_EQ(split_like_tokens({"at", "3", ":", "36", "."}, {{1, 2}, {3, 4}}, "4:37 3.50"), "4 : 37 3.50");
  EXPECT_EQ(split_like_tokens({"69", "kg"}, {{0, 1}, {1, 2}}, "5kg 5k"), "5 kg 5k");
  EXPECT_EQ(split_like_tokens({"to", "-", "5"}, {{1, 3}}, "-18"), "- 18");
  EXPECT_EQ(split_like_tokens({"Adana", "'dan"}, {{0, 1}}, "Van'dan Van'da"), "Van 'dan Van ' da");
  EXPECT_EQ(split_like_tokens({"서울", "에서", "부산", "까지"}, {}, "대구까지 서울에서"),
            "대구 까지 서울 에서");
  EXPECT_EQ(split_like_tokens({"서울", "에서", "는", "부산", "행"}, {{0, 1}, {3, 4}}, "대구에서는 대구행"),
            "대구 에서 는 대구 행");
  EXPECT_EQ(split_like_tokens({"و", "ب", "عمان"}, {}, "وبدمشق"), "و ب دمشق");
  EXPECT_EQ(split_like_tokens({"我", "想去", "北京"}, {}, "我想去哈尔滨"), "我 想去 哈尔滨");
  EXPECT_EQ(split_like_tokens({"我", "去", "北", "京"}, {}, "我去哈尔滨"), "我 去 哈 尔 滨");
}

TEST(Lexicon, PrefersTheExactSpellingAndNeverGivesAMarker) {
  const data::Vocabulary words =
      vocabulary_of({"BOS", "bos", "Apple", "apple", "Oslo", "st.", "am", "café", "<unk>"});
  const Lexicon lexicon(words, {.begin = "BOS", .unknown = "<unk>"});
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"BOS", "bos"}, {"Apple", "Apple"}, {"APPLE", "apple"},     {"oslo", "Oslo"},
      {"St", "st."},  {"a.m", "am"},      {"CAFE\u0301", "café"}, {"xyzzy", "<unk>"}};
  for (const auto& [typed, entry] : cases) EXPECT_EQ(words[lexicon.encode(typed)], entry) << typed;
}

TEST(Lexicon, FindsThePlainFormOfEachVariant) {
  const std::vector<std::pair<std::string, std::string>> cases = {{"👍🏽", "👍"},
                                                                  {"👎👎", "👎"},
                                                                  {"❤\uFE0F", "❤"},
                                                                  {"☀", "☀\uFE0F"},
                                                                  {"🤷\u200D♀\uFE0F", "🤷"},
                                                                  {"ＯＳＬＯ", "oslo"},
                                                                  {"𝐑𝐨𝐦𝐞", "rome"},
                                                                  {"ﬁne", "fine"},
                                                                  {"ｶﾞ", "ガ"},
                                                                  {"１８", "00"},
                                                                  {"IŞIĞI", "ışığı"},
                                                                  {"İPTAL", "iptal"},
                                                                  {"IZMIR", "izmir"},
                                                                  {"KIR", "kır"},
                                                                  {"KİR", "kir"},
                                                                  {"ΟΔΟΣ", "οδός"},
                                                                  {"STRASSE", "straße"},
                                                                  {"كَتـب", "كتب"},
                                                                  {"li\u00ADma", "lima"}};
  data::Vocabulary words;
  for (const auto& [typed, entry] : cases) words.add(entry);
  const Lexicon lexicon(words, {}, /*normalized=*/true);
  for (const auto& [typed, entry] : cases) EXPECT_EQ(lexicon.find(typed), words.find(entry)) << typed;
}

Strings sentences_of(const std::string& text, int64_t passage_tokens = 0) {
  const Splitting none;
  const std::vector<Token> tokens = Tokenizer(none)(text);
  Strings sentences;
  for (size_t first = 0; const size_t end : passage_ends(tokens, passage_tokens)) {
    sentences.emplace_back(tokens[first].text.data(),
                           tokens[end - 1].text.data() + tokens[end - 1].text.size());
    first = end;
  }
  return sentences;
}

TEST(Sentences, EndAtStopsAndBlankLines) {
  EXPECT_THAT(sentences_of("To Oslo. \"Why?!\" He left… (It rained.) Fine"),
              ElementsAre("To Oslo.", "\"Why?!\"", "He left…", "(It rained.)", "Fine"));
  EXPECT_THAT(sentences_of("to New\r\nYork\r\n \r\nthen home"), ElementsAre("to New\r\nYork", "then home"));
  EXPECT_THAT(sentences_of("我去北京。你呢？好"), ElementsAre("我去北京。", "你呢？", "好"));
  EXPECT_THAT(sentences_of("we all went to the old town. it rained"),
              ElementsAre("we all went to the old town.", "it rained"));
  EXPECT_THAT(sentences_of("In Washington D.C. Thanks"), ElementsAre("In Washington D.C.", "Thanks"));
  EXPECT_THAT(sentences_of(""), IsEmpty());
}

TEST(Sentences, EndAtALineThatIsTooShortToBeWrapped) {
  EXPECT_THAT(
      sentences_of("Dear Ada\nWe fly from Lima to New\nYork on the first of May\nagain tomorrow\nBo Lind"),
      ElementsAre("Dear Ada", "We fly from Lima to New\nYork on the first of May\nagain tomorrow",
                  "Bo Lind"));
}

TEST(Sentences, GoOnPastAbbreviations) {
  for (const char* text : {"Ask Dr. Lind of St. Louis", "J. K. Lind of the U.S. Navy", "am 3. März",
                           "at No. 10", "Yahoo! is up", "it costs 3.50 or .50"}) {
    EXPECT_THAT(sentences_of(text), ElementsAre(text));
  }
}

TEST(Sentences, FillAPassageButNeverAcrossParagraphs) {
  EXPECT_THAT(sentences_of("Hi. Go on. Stop now. Yes.\n\nNo.", 7),
              ElementsAre("Hi. Go on.", "Stop now. Yes.", "No."));
}

TEST(KnownValues, MarksTheLongestMatchOfEachList) {
  const Splitting none;
  const KnownValues known(
      std::vector<ValueList>{{{"a"}, {"York", "New York", "St. Louis Park"}}, {{"b"}, {"york"}}},
      Tokenizer(none));
  const std::vector<std::string_view> tokens = {"new ", "york ", "st ", "", "louis park ", "new "};
  std::vector<float> marks(tokens.size() * 6);
  known.mark(tokens, marks);
  std::string shown;
  for (size_t i = 0; i < marks.size(); ++i)
    shown += (i % 6 == 0 ? " " : "") + std::string(marks[i] == 1 ? "1" : ".");
  EXPECT_EQ(shown, " 11.... 1.1111 11.... 1..... 1.1... ......");
}

}  // namespace
}  // namespace plait::text
