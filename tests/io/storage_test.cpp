#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "plait/io/json.h"
#include "plait/io/model_folder.h"
#include "plait/io/safetensors.h"
#include "plait/kernels/narrow.h"
#include "support/errors.h"
#include "support/files.h"
#include "support/tensors.h"

namespace plait::io {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using testing::contents_of;
using ::testing::ElementsAre;
using testing::FailsWith;
using testing::file_starting;
using testing::Scratch;

TEST(Json, TextStaysText) {
  const std::string json = R"({"a\"b": ["\u001b\n\\é", -3, 0.5, true, null], "c": {}})";
  EXPECT_EQ(to_json(parse_json(json, "x.json")), json);
}

TEST(Json, IndentedHasALineForEachItem) {
  EXPECT_EQ(to_json(parse_json(R"({"a": [1, {}, []], "b": {"c": false}})", "x.json"), JsonStyle::indented),
            "{\n  \"a\": [\n    1,\n    {},\n    []\n  ],\n  \"b\": {\n    \"c\": false\n  }\n}");
}

TEST(Json, NumbersHaveTheFewestDigitsThatReadBack) {
  const std::string json =
      "[0.0, -0.0, 1.0, 0.1, 0.0001, -0.00012345678901234567, 1e-05, 100000.0, 999999999999999.9, 1e+15, "
      "5e-324, -1.7976931348623157e+308]";
  EXPECT_EQ(to_json(parse_json(json, "x.json")), json);
  EXPECT_EQ(to_json(std::numeric_limits<double>::infinity()), "null");
}

TEST(Json, RefusesWhatIsBrokenAmbiguousOrTooDeep) {
  EXPECT_THAT([] { parse_json("{\n\"a\": }", "x.json"); }, FailsWith<FileError>("x.json", "line 2"));
  EXPECT_THAT([] { parse_json(R"({"a": 1, "a": 2})", "x.json"); }, FailsWith<FileError>("'a' stands twice"));
  EXPECT_THAT([] { parse_json(std::string(200'000, '['), "x.json"); }, FailsWith<FileError>("64 levels"));
}

std::string safetensors_of(const std::string& header, const std::string& data) {
  std::string size(8, '\0');
  size[0] = static_cast<char>(header.size());
  return size + header + data;
}

TEST(Safetensors, FollowsTheFormatByteForByte) {
  const std::string bytes = safetensors_of(
      R"({"w": {"dtype": "F32", "shape": [1, 2], "data_offsets": [0, 8]}})", "\0\0\x80\x3F\0\0\0\xC0"s);
  EXPECT_EQ(to_safetensors({{"w", asarray<float>({1, -2}, {1, 2})}}), bytes);
  EXPECT_THAT(parse_safetensors(bytes, "x").at(0).value.to_vector<float>(), ElementsAre(1, -2));
}

TEST(Safetensors, KeepsEveryTypeAndLayout) {
  const NamedTensors saved = {{"flags", asarray({true, false, true})},
                              {"transposed", asarray<double>({1, 2, 3, 4}, {2, 2}).view({2, 2}, {1, 2})},
                              {"scalar", asarray<int64_t>(std::vector<int64_t>{7}, {})},
                              {"empty", Tensor::empty({{0, 3}, DType::int32})}};
  const NamedTensors loaded = parse_safetensors(to_safetensors(saved), "x");
  ASSERT_EQ(loaded.size(), saved.size());
  for (const auto& [name, value] : saved) {
    EXPECT_EQ(find(loaded, name)->spec(), value.spec()) << name;
    EXPECT_EQ(find(loaded, name)->to_vector<double>(), value.to_vector<double>()) << name;
  }
}

TEST(Safetensors, ReadsNarrowTypesAndWritesThemBackUnchanged) {
  for (const auto& [type, data] :
       {std::pair(R"("F16", "shape": [2], "data_offsets": [0, 4])"s, "\0\x3C\0\xC0"s),
        {R"("BF16", "shape": [2], "data_offsets": [0, 4])", "\x80\x3F\0\xC0"s},
        {R"("I8", "shape": [2], "data_offsets": [0, 2])", "\x01\xFE"}}) {
    const NamedTensors read =
        parse_safetensors(safetensors_of(R"({"w": {"dtype": )" + type + "}}", data), "x");
    EXPECT_THAT(read.at(0).value.to_vector<float>(), ElementsAre(1, -2));
    EXPECT_THAT(to_safetensors(read), ::testing::EndsWith(data));
    EXPECT_THAT(to_safetensors(read, NumberFormat::float32), ::testing::EndsWith("\0\0\x80\x3F\0\0\0\xC0"s));
  }
  const NamedTensors large = {{"w", asarray({1e5F})}};
  EXPECT_THAT([&] { to_safetensors(large, NumberFormat::float16); }, FailsWith("'w'", "too large"));
  EXPECT_THAT([&] { to_safetensors(large, NumberFormat::int8); }, FailsWith("scales"));
  EXPECT_THAT([&] { to_safetensors({{"__metadata__", large[0].value}}); }, FailsWith("__metadata__"));
}

TEST(Safetensors, IsWrittenInPiecesFarSmallerThanATensor) {
  const Tensor table = testing::sample(1, {5000, 400}, -1, 1, DType::float32);
  const NamedTensors saved = {
      {"transposed", table.view({400, 5000}, {1, 400})},
      {"scaled", kernels::narrowed(table, NumberFormat::int8, kernels::ScalePer::row)},
      {"half", kernels::narrowed(table, NumberFormat::float16)}};
  const int64_t before = memory_use().live_bytes;
  std::string bytes;
  stream_safetensors(saved, [&](std::string_view piece) {
    EXPECT_LT(memory_use().live_bytes - before, table.size() * 2);
    bytes += piece;
  });
  const NamedTensors loaded = parse_safetensors_in_place(bytes, "x");
  for (const auto& [name, value] : saved) EXPECT_TRUE(testing::SameBits(*find(loaded, name), value)) << name;
}

TEST(Safetensors, RefusesSizesThatTheFileDoesNotBack) {
  const auto parse = [](const std::string& header) {
    parse_safetensors(safetensors_of(header, "1234"), "x");
  };
  EXPECT_THAT(
      [&] { parse(R"({"w": {"dtype": "F32", "shape": [4611686018427387905], "data_offsets": [0, 4]}})"); },
      FailsWith<FileError>("does not fit"));
  EXPECT_THAT([&] { parse(R"({"w": {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]}})"); },
              FailsWith<FileError>("cut short"));
  const std::string entry = R"({"dtype": "F32", "shape": [], "data_offsets": [0, 4]})";
  EXPECT_THAT([&] { parse("{\"a\": " + entry + ", \"b\": " + entry + "}"); },
              FailsWith<FileError>("overlap"));
  const std::string whole = to_safetensors({{"w", asarray({1.0F})}});
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_THROW(parse_safetensors(whole.substr(0, size), "x"), FileError) << size;
  }
}

class ModelFolder : public ::testing::Test {
 protected:
  void save(const std::string& config, const std::string& weights,
            Overwrite overwrite = Overwrite::yes) const {
    save_parts(folder, std::vector<ModelPart>{{"config.json", config}, {"weights.bin", weights}}, overwrite);
  }

  std::string load() const {
    const auto parts = load_parts(folder, std::array<std::string_view, 2>{"config.json", "weights.bin"});
    return std::string(parts[0].bytes) + "+" + std::string(parts[1].bytes);
  }

  Scratch scratch;
  fs::path folder = scratch / "deep/model";
};

TEST_F(ModelFolder, IsOverwrittenOnlyOnRequestAndKeepsOtherFiles) {
  save("a", "1", Overwrite::no);
  testing::write_file(folder / "weights-mine.bin", "keep");
  EXPECT_THAT([&] { save("b", "2", Overwrite::no); }, FailsWith<FileError>("--overwrite"));
  EXPECT_EQ(load(), "a+1");
  save("a", "2");
  EXPECT_EQ(load(), "a+2");
  EXPECT_EQ(contents_of(folder).size(), 4);
  EXPECT_EQ(contents_of(folder).at("weights-mine.bin"), "keep");
}

TEST_F(ModelFolder, TheCheckBeforeSavingLeavesNothing) {
  require_can_save(folder, Overwrite::no);
  EXPECT_TRUE(fs::is_empty(scratch.path()));
  scratch.write("deep", "");
  EXPECT_THAT([&] { require_can_save(folder, Overwrite::yes); },
              FailsWith<FileError>("deep", "a file has that name"));
}

TEST_F(ModelFolder, ALargePartIsCheckedOutlastsItsFolderAndIsNeverWrittenTo) {
  const Tensor table = testing::sample(1, {1001, 301}, -1, 1, DType::float32);
  const auto save_table = [&](const Tensor& value) {
    save_parts(folder, std::array{safetensors_part("weights.bin", {{"table", value}})}, Overwrite::yes);
  };
  const auto load_table = [&] {
    const ModelPart part = load_parts(folder, std::array<std::string_view, 1>{"weights.bin"})[0];
    return parse_safetensors_in_place(part.bytes, part.file)[0].value;
  };
  save_table(table);
  *load_table().mutable_data<float>() = 7;
  const Tensor loaded = load_table();
  save_table(loaded);
  save_table(asarray({1.0F}));
  kernels::evict(loaded);
  EXPECT_TRUE(testing::SameBits(loaded, table));
  loaded.storage().set_derived(std::make_shared<Storage::Derived>());
  EXPECT_NE(loaded.storage().derived(), nullptr);

  save_table(table);
  std::string damaged = to_safetensors({{"table", table}});
  damaged[700'000] ^= 1;
  testing::write_file(file_starting(folder, "weights"), damaged);
  EXPECT_THAT(load_table, FailsWith<FileError>("damaged", "changed"));
}

TEST_F(ModelFolder, DamageIsAClearError) {
  save("a", "123");
  const fs::path weights = file_starting(folder, "weights");
  const auto loading = [&] { load(); };
  testing::write_file(weights, "124");
  EXPECT_THAT(loading, FailsWith<FileError>(weights.string(), "damaged", "changed"));
  testing::write_file(weights, "12");
  EXPECT_THAT(loading, FailsWith<FileError>("damaged", "expected 3 bytes"));
  fs::remove(weights);
  EXPECT_THAT(loading, FailsWith<FileError>("damaged", "missing"));
  testing::write_file(folder / kManifestName, R"({"format": "plait-model", "version": 1, "parts":
      {"config.json": {"file": "../other.json", "bytes": 1, "crc64": "0000000000000000"}}})");
  EXPECT_THAT(loading, FailsWith<FileError>("damaged", "../other.json"));
  testing::write_file(folder / kManifestName, R"({"version": 999, "laid out": "anew"})");
  EXPECT_THAT(loading, FailsWith<FileError>("version 999", "newer"));
  fs::remove(folder / kManifestName);
  EXPECT_THAT(loading, FailsWith<FileError>("not a model folder"));
}

// A limit on file sizes kills the writer at a chosen byte: in the first part, the second or the manifest.
TEST_F(ModelFolder, AKillWhileOverwritingLeavesTheOldModel) {
  save("old", "model");
  for (const rlim_t limit : {0, 5, 50, 150}) {
    const pid_t child = ::fork();
    if (child == 0) {
      const rlimit no_core{0, 0};
      const rlimit size{limit, limit};
      ::setrlimit(RLIMIT_CORE, &no_core);
      ::setrlimit(RLIMIT_FSIZE, &size);
      std::signal(SIGXFSZ, [](int) { std::raise(SIGKILL); });
      save(std::string(10, 'c'), std::string(100, 'w'));
      ::_exit(0);
    }
    int status = 0;
    ASSERT_EQ(::waitpid(child, &status, 0), child);
    ASSERT_TRUE(WIFSIGNALED(status)) << limit;
    EXPECT_EQ(load(), "old+model") << limit;
  }
  save("new", "model");
  EXPECT_EQ(load(), "new+model");
  EXPECT_EQ(contents_of(folder).size(), 3);
}

TEST_F(ModelFolder, AReaderSeesOneWholeSaveWhileAnotherProcessOverwrites) {
  save("a", "a");
  const pid_t child = ::fork();
  if (child == 0) {
    for (int i = 0; i < 10; ++i) save(i % 2 == 0 ? "b" : "a", i % 2 == 0 ? "b" : "a");
    ::_exit(0);
  }
  int status = 0;
  do {
    EXPECT_THAT(load(), ::testing::AnyOf("a+a", "b+b"));
  } while (::waitpid(child, &status, WNOHANG) == 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace plait::io
