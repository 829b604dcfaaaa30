// Sparse matrices and candidate sampling.

#include "python/native/sparse.h"

#include "plait/core/format.h"
#include "plait/io/ctf.h"
#include "plait/io/matrix_market.h"
#include "plait/ops/views.h"
#include "python/native/arrays.h"
#include "python/native/define.h"

namespace plait::python {

using sampling::Sampler;
using sparse::Format;
using sparse::Matrix;
using std::optional;

namespace {

template <class Enum>
Enum choose(const Argument& argument, std::initializer_list<std::string_view> names) {
  const auto name = from_python<std::string>(argument);
  const auto* found = std::ranges::find(names, name);
  if (found != names.end()) return static_cast<Enum>(found - names.begin());
  std::string known;
  for (const std::string_view each : names) known += formatted("{}'{}'", known.empty() ? "" : ", ", each);
  fail("{}: expected {} to be one of {}, got '{}'", argument.function, argument.name, known, name);
}

// Integers and bools become float64, as they would beside a float in NumPy.
Tensor floating(const Tensor& x) { return is_floating(x.dtype()) ? x : astype(x, DType::float64); }

}  // namespace

Matrix Convert<Matrix>::from(const Argument& argument) {
  if (const Matrix* matrix = instance_or_null<Matrix>(argument.value)) return *matrix;
  if (!is_tensor_like(argument.value)) argument.reject("a sparse Matrix or a tensor");
  return floating(as_tensor(argument));
}

nb::object Convert<Matrix>::to(const Matrix& value) {
  return value.format() == Format::dense ? to_python(value.values()) : nb::cast(value, nb::rv_policy::copy);
}

template <>
struct Convert<Format> {
  static Hints hints() { return {"str", "str"}; }
  static Format from(const Argument& argument) {
    return choose<Format>(argument, {"dense", "csr", "csc", "block_rows", "block_columns"});
  }
  static nb::object to(Format format) { return to_python(std::string(to_string(format))); }
};

template <>
struct Convert<io::MatrixMarketOptions> {
  using Options = io::MatrixMarketOptions;
  static Hints hints() { return {"tuple[str, str]", ""}; }
  static Options from(const Argument& argument) {
    const nb::tuple items = items_of_tuple(argument, 2);
    return {choose<Options::Field>({items[0], argument.function, "field"}, {"real", "integer", "pattern"}),
            choose<Options::Symmetry>({items[1], argument.function, "symmetry"},
                                      {"general", "symmetric", "skew-symmetric"})};
  }
};

template <>
struct Convert<sampling::Samples> {
  using Parts = std::tuple<Tensor, Tensor, Tensor>;
  static Hints hints() { return {Convert<Parts>::hints().taken, "plait._types.Samples"}; }
  static sampling::Samples from(const Argument& argument) {
    const auto [candidates, true_counts, candidate_counts] = from_python<Parts>(argument);
    return {candidates, true_counts, candidate_counts};
  }
  static nb::object to(const sampling::Samples& samples) {
    return call_python(imported("plait._types", "Samples"),
                       {{to_python(samples.candidates), to_python(samples.true_counts),
                         to_python(samples.candidate_counts)}});
  }
};

namespace {

constexpr std::string_view kGivesSparse = " -> plait._core.sparse.Matrix";

std::string giving_sparse(std::string_view signature) { return formatted("{}{}", signature, kGivesSparse); }

// The other factor may be a vector.
nb::object times(const Matrix& own, const Argument& other, bool reflected) {
  if (const Matrix* found = instance_or_null<Matrix>(other.value)) {
    return to_python([&, theirs = *found] {
      const WithoutGil released;
      return reflected ? matmul(theirs, own) : matmul(own, theirs);
    }());
  }
  if (!is_tensor_like(other.value)) return nb::not_implemented();
  return to_python([&, theirs = as_tensor(other)] {
    const WithoutGil released;
    return reflected ? matmul(theirs, own) : matmul(own, theirs);
  }());
}

// As in SciPy, a sum with a dense matrix is dense.
Matrix plus(const Matrix& a, const Matrix& b, double sign) {
  return b.format() == Format::dense ? add(a, scale(b, sign)) : add(b, a, sign);
}

void define_matrix_operators(const Scope& matrix) {
  matrix.def("__matmul__(self, other)", "",
             [](const Matrix& a, const Argument& b) { return times(a, b, false); });
  matrix.def("__rmatmul__(self, other)", "",
             [](const Matrix& a, const Argument& b) { return times(a, b, true); });
  for (const char* signature : {"__add__(self, other)", "__radd__(self, other)"})
    matrix.def(signature, "", [](const Matrix& a, const Matrix& b) { return plus(a, b, 1); });
  matrix.def("__sub__(self, other)", "", [](const Matrix& a, const Matrix& b) { return plus(a, b, -1); });
  matrix.def("__rsub__(self, other)", "", [](const Matrix& a, const Matrix& b) { return plus(b, a, -1); });
  for (const char* signature : {"__mul__(self, factor)", "__rmul__(self, factor)"}) {
    // A tensor would be read as a plain number, and so lose its gradient.
    matrix.def(giving_sparse(signature), "", [](const Matrix& a, const Tensor& factor) {
      if (factor.rank() > 0) fail<TypeError>("sparse: '*' takes one number; the product of matrices is '@'");
      return a.with_values(a.values() * to_device(astype(factor, a.dtype()), a.device()));
    });
  }
  matrix.def(giving_sparse("__neg__(self)"), "", [](const Matrix& a) { return scale(a, -1); });
  matrix.def(giving_sparse("__pow__(self, exponent)"), "", sparse::power);
  matrix.handle().attr("__array_priority__") = 1000;
}

void define_matrix(const Scope& scope) {
  const Scope matrix = scope.add_class<Matrix>(
      "Matrix",
      "Floating values, and an immutable pattern that says where they stand. It has the operators `@`, `+` "
      "and `-` "
      "with matrices and tensors, and `*` and `**` with numbers. Transforms act on its values.");
  matrix.property("format(self)", "'csr', 'csc', 'block_rows' or 'block_columns'.",
                  [](const Matrix& a) { return a.format(); });
  matrix.property("shape(self)", "The rows and the columns.", [](const Matrix& a) { return a.shape(); });
  matrix.property("dtype(self)", "The type of the values.", [](const Matrix& a) { return a.dtype(); });
  matrix.property("device(self)", "That of the values. The pattern stays on the host.",
                  [](const Matrix& a) { return a.device(); });
  matrix.property("values(self)", "A list for CSR and CSC, or a row for each block.",
                  [](const Matrix& a) { return Tensor(a.values()); });
  matrix.property("offsets(self)", "A copy of where each row of CSR or column of CSC starts.",
                  [](const Matrix& a) { return a.offsets(); });
  matrix.property("indices(self)",
                  "A copy of each entry's column in CSR or row in CSC, or of each block's place.",
                  [](const Matrix& a) { return a.indices(); });
  matrix.property(giving_sparse("T(self)"), "The transpose, which copies nothing.",
                  [](const Matrix& a) { return a.transposed(); });
  matrix.def(giving_sparse("with_values(self, values)"),
             "The same pattern with other values, of any floating type and on any device.",
             [](const Matrix& a, const Tensor& values) { return a.with_values(floating(values)); });
  matrix.def("to(self, format)", "In another format. 'dense' gives a tensor.",
             [](const Matrix& a, Format format) { return a.to(format); });
  matrix.def("to_dense(self)", "As a tensor.", [](const Matrix& a) { return a.to_dense(); });
  matrix.def(
      "to_scipy(self)", "A copy, as SciPy's `csr_array` or, if it lies by columns, `csc_array`.",
      [](const Matrix& a) { return call_python(imported("plait.sparse", "_to_scipy"), {{to_python(a)}}); });
  matrix.def("__reduce__(self)", "", [](const Matrix& a) {
    return call_python(imported("plait.sparse", "_reduce"), {{to_python(a)}});
  });
  matrix.def("__repr__(self)", "", [](const Matrix& a) {
    return formatted("Matrix(format='{}', shape={}, stored={}, dtype={})", to_string(a.format()),
                     to_string(a.shape()), a.values().size(), to_string(a.dtype()));
  });
  matrix.def("_pattern(self)", "A number that only this pattern has, and the matrix without its values.",
             [](const Matrix& a) {
               return std::tuple(a.pattern() ? a.pattern()->id() : uint64_t{0},
                                 a.with_values(Tensor::placeholder(a.values().spec())));
             });
  define_matrix_operators(matrix);
}

void define_makers(const Scope& scope) {
  scope.def("from_coordinates(rows, columns, values, shape, format='csr')",
            "From a row, a column and a value for each entry, in any order. Repeated entries add up.",
            [](const Tensor& rows, const Tensor& columns, const Tensor& values, const Shape& shape,
               Format format) { return from_coordinates(rows, columns, floating(values), shape, format); });
  scope.def("from_dense(x, format='csr')",
            "Without the zeros. The gradient of a table becomes 'block_rows' with no copy.",
            [](const Matrix& x, Format format) { return x.to(format); });
  for (const auto& [signature, doc, make] :
       {std::tuple("csr(offsets, columns, values, shape)",
                   "Row i has the entries from `offsets[i]` up to the next.", &sparse::csr),
        {"csc(offsets, rows, values, shape)", "Column i has the entries from `offsets[i]` up to the next.",
         &sparse::csc}}) {
    scope.def(giving_sparse(signature), doc,
              [make](const Tensor& offsets, const Tensor& indices, const Tensor& values, const Shape& shape) {
                return make(offsets, indices, floating(values), shape);
              });
  }
  for (const auto& [signature, doc, make] :
       {std::tuple("block_rows(indices, values, shape)",
                   "Zeros, with each row of `values` added at its index.", &sparse::block_rows),
        {"block_columns(indices, values, shape)",
         "Zeros, with each row of `values` added to the column at its index.", &sparse::block_columns}}) {
    scope.def(giving_sparse(signature), doc,
              [make](const Tensor& indices, const Tensor& values, const Shape& shape) {
                return make(indices, floating(values), shape);
              });
  }
}

void define_files(const Scope& scope) {
  scope.def("read_matrix_market(path, dtype='float64')",
            "A coordinate file gives CSR, and an array file a tensor.",
            [](const Path& path, DType dtype) { return io::read_matrix_market(path.bytes, dtype); });
  scope.def("write_matrix_market(path, matrix, options)", "",
            [](const Path& path, const Matrix& matrix, const io::MatrixMarketOptions& options) {
              io::write_matrix_market(path.bytes, matrix, options);
            });
  scope.def("read_ctf(path, stream, width)",
            "A sparse stream of a CNTK Text Format file: CSR with a row for each sample, and the sequences' "
            "layout.",
            [](const Path& path, const std::string& name, int64_t width) {
              const io::StreamSpec spec{name, io::StreamKind::sparse, width};
              const data::Stream stream =
                  io::as_stream(std::move(io::read_ctf(path.bytes, {&spec, 1}).streams[0]));
              return std::tuple(stream.matrix(), Layout::from_offsets(asarray(stream.sequence_offsets)));
            });
}

template <class Make, class... Settings>
void define_sampler(const Scope& scope, std::string_view name, std::string_view settings, const char* doc,
                    Make make) {
  const std::string parameters =
      formatted("num_sampled, {}, unique=False, remove_accidental_hits=False", settings);
  scope.def(formatted("{}_sampler({})", name, parameters), "",
            [make](int64_t count, Settings... given, bool unique, bool removes_hits) {
              return make(count, given..., {unique, removes_hits});
            });
  scope.def(
      formatted("{}(key, true_classes, {})", name, parameters), doc,
      [make](const Tensor& key, const Tensor& classes, int64_t count, Settings... given, bool unique,
             bool removes_hits) { return make(count, given..., {unique, removes_hits})(key, classes); });
}

}  // namespace

void define_sparse(const Scope& scope, const Scope& ops) {
  define_matrix(scope);
  define_makers(scope);
  define_files(scope);
  ops.def("addmm(c, a, b, alpha=1.0, beta=1.0)",
          "alpha a @ b + beta c, for any mix of tensors and sparse matrices, in the format of `c`. With a "
          "`beta` of 0, "
          "the values of `c` are not read.",
          sparse::addmm);
  scope.def("add(a, b, alpha=1.0)", "alpha a + b, in the format of `b`.", sparse::add);
  scope.def("power(a, exponent)", "Of each element. The exponent must be above 0.", sparse::power);
  scope.def(giving_sparse("select_rows(a, rows)"), "Those rows, in that order, as CSR.", sparse::select_rows);
  scope.def("norm0(a)", "How many values are not zero.", sparse::norm0);
  scope.def("allclose(a, b, rtol=1e-05, atol=1e-08)",
            "Whether two matrices of any formats have one shape, and abs(a - b) <= atol + rtol abs(b).",
            sparse::allclose);
}

void define_sampling(const Scope& scope) {
  scope.add_class<Sampler>("Sampler", "Draws candidates.")
      .def("draw(self, key, true_classes)", "",
           [](const Sampler& sampler, const Tensor& key, const Tensor& classes) {
             return sampler(key, classes);
           });
  using Ranged = decltype(&Sampler::uniform);
  define_sampler<Ranged, int64_t>(scope, "uniform", "range_max",
                                  "Every class below `range_max` is as likely.", Sampler::uniform);
  define_sampler<Ranged, int64_t>(scope, "log_uniform", "range_max",
                                  "Zipf's law, for classes that are numbered from the most frequent down.",
                                  Sampler::log_uniform);
  define_sampler<decltype(&Sampler::unigram), Tensor, double>(
      scope, "unigram", "counts, power=1.0",
      "In proportion to each count, raised to `power`. `nn.UnigramSampler` builds its table only once.",
      Sampler::unigram);

  for (const auto& [name, doc, loss] :
       {std::tuple("sampled_softmax",
                   "For each row, the cross entropy among its true classes and the candidates.",
                   &sampling::sampled_softmax),
        {"nce", "For each row, the logistic losses that tell its true classes from the candidates.",
         &sampling::nce}}) {
    scope.def(formatted("{}(hidden, table, true_classes, samples, bias=None)", name), doc,
              [loss](const Tensor& hidden, const Tensor& table, const Tensor& classes,
                     const sampling::Samples& samples, const optional<Tensor>& bias) {
                return loss(hidden, table, classes, samples, bias.value_or(Tensor()));
              });
  }
  scope.def(
      "full_softmax(hidden, table, true_classes, bias=None)",
      "For each row, the exact cross entropy. It scores a part of the classes at a time.",
      [](const Tensor& hidden, const Tensor& table, const Tensor& classes, const optional<Tensor>& bias) {
        return sampling::full_softmax(hidden, table, classes, bias.value_or(Tensor()));
      });
  scope.def("top_classes(hidden, table, k, bias=None)",
            "For each row, the `k` highest logits and their classes.",
            [](const Tensor& hidden, const Tensor& table, int64_t k, const optional<Tensor>& bias) {
              const TopK best = sampling::top_classes(hidden, table, k, bias.value_or(Tensor()));
              return std::tuple(best.values, best.indices);
            });
}

}  // namespace plait::python
