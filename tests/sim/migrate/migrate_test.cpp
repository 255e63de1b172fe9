#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include "tests/support/cli.hpp"

namespace tilesim::sim {
namespace {

using Catch::Contains;
using testing::TempFolder;
using Lines = std::vector<std::string>;

/// "LINE RULE" for each.
Lines findings_in(const Lines& arguments) {
  Lines words{"migrate", "--json"};
  words.insert(words.end(), arguments.begin(), arguments.end());
  const testing::CliResult result = testing::cli(words);
  INFO(result.err);
  const nlohmann::json output = nlohmann::json::parse(result.out);
  Lines found;
  for (const auto& finding : output.at("findings"))
    found.push_back(finding.at("line").dump() + " " + finding.at("rule").get<std::string>());
  CHECK(result.status == (found.empty() ? 0 : 1));
  return found;
}

std::string with_line_ends(const std::string& text, const std::string& line_end) {
  std::string changed;
  for (const char letter : text) changed += letter == '\n' ? line_end : std::string(1, letter);
  return changed;
}

TEST_CASE("migrate finds each breach at its line, and nothing in comments, strings or dead code") {
  const TempFolder folder;
  const std::string source = R"source(template <typename T> int scale(T& out, const T& in);
/* DEF_PACKAGE_OP((scale<Tensor>), "InComment")
   DEF_OPT(EARLY, Op("flat_to_vtcm", "x"), OK, "x") */
// DEF_OPT( \
   DEF_OPT(
const char* text = "DEF_OPT(\" // "; int big = 1'000; char quote = '"'; auto raw = R"x( " DEF_OPT( )x";
#if 0
DEF_PACKAGE_OP((scale<Tensor>), "Dead")
#else
DEF_PACKAGE_OP((scale<Tensor>), "Loose")
#endif
static constexpr auto kName = "Ti" "ght";
DEF_PACKAGE_OP_AND_COST_AND_FLAGS((scale<F16CroutonTensor_TCM>), kName, FAST, Flags::RESOURCE_HVX)
DEF_TENSOR_PROPERTIES(Op("Tight", "in"), Crouton("*", "in"))
DEF_OPT(LATE + 1, Op("Tight", "x"), OK,
        Op("Tight", Op(FROM_DEFAULT_PACKAGE("ConvLayer.opt.activations_to_vtcm"), "x")))
DEF_PACKAGE_OP((scale<PlainFloatTensor>), "Passing")
DEF_PACKAGE_OPTIMIZATION(EARLY, Op("Passing", "x"), OK, Op(kName, "x"))
int peek(PlainFloatTensor& out, const Tensor& in) { return in.raw_data_const() != nullptr; }
DEF_PACKAGE_OP(peek, kName2)
DEF_TENSOR_PROPERTIES(Op(kName2, "in"))
)source";
  const std::string path = folder.write("ops.cpp", GENERATE("", "\xEF\xBB\xBF", "\xC2\xA0") +
                                                       with_line_ends(source, GENERATE("\n", "\r\n", "\r")));
  CHECK(findings_in({path}) == Lines{"10 generic-tensor", "10 missing-properties", "13 few-implementations",
                                     "15 def-opt", "16 layout-op-in-rule", "20 generic-tensor"});
}

TEST_CASE("migrate --fix writes what the implementations agree on, keeps the original, and then rests") {
  const TempFolder folder;
  const std::string line_end = GENERATE("\n", "\r\n");
  folder.write(
      "mix.hpp",
      "using Fast = F16CroutonTensor_TCM;\ntemplate <class A, class B = A>\n"
      "GraphStatus mix(A& out, B const& x, const Int32Tensor_TCM& table, const Tensor& any, float gain);\n"
      "GraphStatus split(PlainFloatTensor&, Int32CroutonTensor&, const PlainFloatTensor&);\n");
  const auto source = [&](const std::string& mix, const std::string& rule, const std::string& split) {
    return with_line_ends(
        "#include \"mix.hpp\"\nDEF_PACKAGE_OP((mix<Fast>), \"Mix\")\n"
        "DEF_PACKAGE_OP((mix<F16CroutonTensor, PlainFloat16Tensor>),\n  \"Mix\");  // slower\n" +
            mix + rule + "(EARLY, Op(\"A\", \"x\"), OK, \"x\") // DEF_OPT\nDEF_PACKAGE_OP(split, \"Split\")" +
            split,
        line_end);
  };
  const std::string path = folder.write("ops.cpp", source("", "DEF_OPT", ""));
  folder.write("ops.cpp.orig", "earlier");
  CHECK_THAT(testing::cli({"migrate", "--fix", path}).out,
             Contains("\n-DEF_OPT(EARLY") && Contains("\n+DEF_TENSOR_PROPERTIES("));
  const std::string fixed = source(
      R"(DEF_TENSOR_PROPERTIES(Op("Mix", "in0", "in1", "in2"), Flat("in1"), Crouton("*"), Tcm("in1")))"
      "\n",
      "DEF_PACKAGE_OPTIMIZATION",
      "\n"
      R"(DEF_TENSOR_PROPERTIES(Op("Split", "in0"), Outputs("out0", "out1"), Flat("out0", "in0"), Crouton("out1")))");
  CHECK(folder.read("ops.cpp") == fixed);
  CHECK(folder.read("ops.cpp.orig") == "earlier");
  CHECK(folder.read("ops.cpp.orig2") == source("", "DEF_OPT", ""));

  CHECK(findings_in({"--fix", path}) == Lines{"2 few-implementations", "7 few-implementations"});
  CHECK(folder.read("ops.cpp") == fixed);
  CHECK(folder.list().size() == 4);
}

TEST_CASE("migrate writes no properties for an op with a registration that it does not understand") {
  const TempFolder folder;
  const std::string odd =
      GENERATE("DEF_PACKAGE_OP((elsewhere<PlainFloatTensor>), \"A\")", "DEF_PACKAGE_OP((f<Mystery>), \"A\")",
               "#define ADD(T) DEF_PACKAGE_OP((f<T>), \"A\")",
               "#define ADD(name) DEF_PACKAGE_OP((f<Int32Tensor>), name)",
               "DEF_PACKAGE_OP((f<Int32Tensor>), name_of(1))", "DEF_PACKAGE_OP()");
  const std::string source =
      "template <typename T> int f(T& out, const T& in);\nDEF_PACKAGE_OP((f<PlainFloatTensor>), \"A\")\n" +
      odd + "\n";
  const testing::CliResult result = testing::cli({"migrate", "--fix", folder.write("ops.cpp", source)});
  CHECK(result.status == 1);
  CHECK_THAT(result.out, Contains("--fix writes none") && Contains("ops.cpp:3 is not understood"));
  CHECK(folder.read("ops.cpp") == source);
}

TEST_CASE("migrate refuses a source that it cannot read, and changes no other") {
  const auto [text, words] =
      GENERATE(table<std::string, std::string>({{"\n/* open", "line 2: a comment"},
                                                {"\n\nDEF_OPT(EARLY, (", "bad.cpp:3: the bracket"},
                                                {std::string("D\0E\0", 4), "UTF-16"}}));
  const TempFolder folder;
  const testing::CliResult result = testing::cli(
      {"migrate", "--fix", folder.write("good.cpp", "DEF_OPT(1, a, OK, b)"), folder.write("bad.cpp", text)});
  CHECK(result.status == 2);
  CHECK_THAT(result.err, Contains(words));
  CHECK(folder.read("good.cpp") == "DEF_OPT(1, a, OK, b)");
}

TEST_CASE("the example package follows the guidance, and its variants do not") {
  const std::string example = TILESIM_SOURCE_DIR "/examples/op-package/";
  CHECK(findings_in({example + "swiglu.cpp", example + "warp.cpp"}).empty());
  CHECK(findings_in({example + "variants/no_properties.cpp"}) == Lines{"4 missing-properties"});
  CHECK(findings_in({example + "variants/tcm_only.cpp"}) == Lines{"4 few-implementations"});
}

}  // namespace
}  // namespace tilesim::sim
