#include "plait/serve/parts/rasa_reply.h"

#include <gtest/gtest.h>

#include "plait/io/json.h"

namespace plait::serve {
namespace {

std::string part_of_reply(std::string_view text, std::string_view key) {
  const std::optional<std::string> reply = rasa_payload_reply(text, 100);
  return reply ? io::to_json(*io::parse_json(*reply, "the reply").find(key)) : "no payload";
}

TEST(RasaPayload, NamesItsIntentAndItsConfidence) {
  EXPECT_EQ(part_of_reply(" /greet ", "intent"), R"({"name": "greet", "confidence": 1.0})");
  EXPECT_EQ(part_of_reply("/faq/fees@0.5", "intent_ranking"), R"([{"name": "faq/fees", "confidence": 0.5}])");
  EXPECT_EQ(part_of_reply("/greet@7", "intent"), R"({"name": "greet", "confidence": 1.0})");
}

TEST(RasaPayload, GivesAnEntityForEachValueAtTheOffsetsOfTheObject) {
  const auto entity = [](const std::string& label, const std::string& value) {
    return R"({"entity": ")" + label + R"(", "start": 5, "end": 36, "value": )" + value +
           R"(, "confidence_entity": 1.0, "extractor": "plait"})";
  };
  EXPECT_EQ(
      part_of_reply(R"(/wähl{"to": ["Köln", "Ulm"], "n": 2})", "entities"),
      '[' + entity("to", R"("Köln")") + ", " + entity("to", R"("Ulm")") + ", " + entity("n", "2") + ']');
}

TEST(RasaPayload, OtherTextIsLeftToTheModel) {
  for (const char* text : {"", "/", "greet", "/ greet", "/help me please", "/a@b", "/a@-1", "/a@nan", "/{}",
                           "/a{", "/a{\"b\": 1} more", "a /greet"})
    EXPECT_EQ(part_of_reply(text, "intent"), "no payload") << text;
}

}  // namespace
}  // namespace plait::serve
