// tilesim._core: the library's interface as it is. Arrays cross as the bytes of .npy files, so the module
// does not depend on a version of NumPy.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <mutex>
#include <system_error>

#include "base/error.hpp"
#include "sim/api/tilesim.hpp"

namespace {

namespace py = pybind11;
using namespace tilesim;  // NOLINT(google-build-using-namespace)

/// Lets go of the interpreter, and waits until no other thread uses the library.
class Turn {
 public:
  Turn() = default;
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() { take_discarded(); }

  /// Destroying a machine uses SystemC, so it takes a turn too. The garbage collector must not wait for one.
  static void discard(std::shared_ptr<void> owner) {
    {
      const std::lock_guard guard(discarded_mutex_);
      discarded_.push_back(std::move(owner));
    }
    if (const std::unique_lock turn(library_mutex_, std::try_to_lock); turn) take_discarded();
  }

 private:
  static std::vector<std::shared_ptr<void>> take_discarded() {
    const std::lock_guard guard(discarded_mutex_);
    return std::exchange(discarded_, {});
  }

  static inline std::mutex library_mutex_;
  static inline std::mutex discarded_mutex_;
  static inline std::vector<std::shared_ptr<void>> discarded_;

  py::gil_scoped_release released_;
  std::lock_guard<std::mutex> held_{library_mutex_};
};

struct DeleteInTurn {
  void operator()(auto* object) const {
    Turn::discard(std::shared_ptr<std::remove_pointer_t<decltype(object)>>(object));
  }
};

/// What a waiting thread sees of a call, and how it ends it.
struct Control {
  using Progress = std::pair<std::string, double>;

  void set_progress(const std::string& task, double done) {
    const std::lock_guard guard(mutex);
    latest = {task, done};
  }
  Progress progress() {
    const std::lock_guard guard(mutex);
    return latest;
  }

  std::stop_source stop;
  std::mutex mutex;
  Progress latest;
};

/// Messages quote users' files, which need not be UTF-8.
py::str to_text(std::string_view text) {
  return py::reinterpret_steal<py::str>(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

py::dict to_dict(const Files& files) {
  py::dict contents;
  for (const auto& [name, content] : files) contents[to_text(name)] = py::bytes(content);
  return contents;
}

template <typename Work>
auto in_turn(const Work& work) {
  const Turn turn;
  return work();
}

/// pybind11's own conversion would make an int of a Type, and a bool of a number that is too large.
Attributes::mapped_type to_attribute(const std::string& key, const py::object& value) try {
  if (py::isinstance<Type>(value)) return value.cast<Type>();
  if (py::isinstance<py::bool_>(value)) return value.cast<bool>();
  if (py::isinstance<py::int_>(value)) return value.cast<int>();
  if (py::isinstance<py::float_>(value)) return value.cast<double>();
  if (py::isinstance<py::str>(value)) return value.cast<std::string>();
  return value.cast<Shape>();
} catch (const py::cast_error&) {
  refuse("the attribute '{}' is no flag, 32-bit integer, float, text, type or list of integers", key);
}

void add_errors(py::module_& module) {
  static PyObject* const input_error = PyErr_NewExceptionWithDoc(
      "tilesim.InputError", "The model, an option or an array is wrong.", PyExc_ValueError, nullptr);
  static PyObject* const fit_error =
      PyErr_NewExceptionWithDoc("tilesim.FitError", "Values were asked of a computation that does not fit.",
                                PyExc_RuntimeError, nullptr);
  module.attr("InputError") = py::handle(input_error);
  module.attr("FitError") = py::handle(fit_error);
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(std::move(thrown));
    } catch (const InputError& error) {
      PyErr_SetObject(input_error, to_text(error.what()).ptr());
    } catch (const FitError& error) {
      PyErr_SetObject(fit_error, to_text(error.what()).ptr());
    } catch (const std::system_error& error) {
      PyErr_SetObject(PyExc_OSError, py::make_tuple(error.code().value(), to_text(error.what())).ptr());
    }
  });
}

void add_commands(py::module_& module) {
  py::class_<Control>(module, "Control")
      .def(py::init())
      .def("stop", [](Control& control) { control.stop.request_stop(); })
      .def("progress", [](Control& control) {
        const auto [task, done] = control.progress();
        return py::make_tuple(to_text(task), done);
      });
  module.def("call_command", [](const std::vector<std::string>& words, Files files, Control& control) {
    const CommandOptions options{std::move(files), std::bind_front(&Control::set_progress, &control),
                                 control.stop.get_token()};
    const CommandResult result = in_turn([&] { return call_command(words, options); });
    py::list messages;
    for (const std::string& message : result.messages) messages.append(to_text(message));
    return py::make_tuple(result.status, to_text(result.json), to_text(result.text), messages,
                          to_dict(result.files));
  });
  module.def("write_files", write_files, py::call_guard<Turn>());
}

void add_graphs(py::module_& module) {
  const py::call_guard<Turn> turn;
  py::enum_<Type>(module, "Type")
      .value("float32", Type::Float32)
      .value("float16", Type::Float16)
      .value("bfloat16", Type::BFloat16)
      .value("int32", Type::Int32)
      .value("bool", Type::Bool);
  py::class_<Array>(module, "Array")
      .def(py::init(&from_npy))
      .def("is_tensor", [](const Array& array) { return !array.shape.empty() || !array.values.empty(); })
      .def("npy", [](const Array& array) { return py::bytes(to_npy(array)); });
  module.def("read_array", read_array, turn);
  py::class_<Op>(module, "Op")
      .def("name", &Op::name)
      .def("shape", &Op::shape, turn)
      .def("fix_shape", &Op::fix_shape, turn)
      .def("graph", &Op::graph);
  py::class_<Graph>(module, "Graph")
      .def(py::init())
      .def("placeholder", &Graph::placeholder, turn)
      .def("constant", &Graph::constant, turn)
      .def("variable", &Graph::variable, turn)
      .def("op",
           [](Graph& graph, const std::string& type, const std::vector<Op>& inputs,
              const std::map<std::string, py::object>& given, const std::string& name) {
             Attributes attributes;
             for (const auto& [key, value] : given) attributes[key] = to_attribute(key, value);
             return in_turn([&] { return graph.op(type, inputs, attributes, name); });
           })
      .def("initializer", &Graph::initializer, turn)
      .def("get_op_handle", &Graph::get_op_handle, turn);
  py::class_<Importer>(module, "Importer")
      .def(py::init())
      .def("import_graph_def", &Importer::import_graph_def, turn)
      .def("import_protobuf", &Importer::import_protobuf, turn)
      .def("import_onnx", &Importer::import_onnx, turn)
      .def("unimplemented_ops", &Importer::unimplemented_ops, turn)
      .def("graph", &Importer::graph, turn);
  py::class_<SgdOptimizer>(module, "SgdOptimizer")
      .def(py::init<double>())
      .def("minimize", &SgdOptimizer::minimize);
}

void add_transformer(py::module_& module) {
  const py::call_guard<Turn> turn;
  py::class_<Report>(module, "Report")
      .def("json", [](const Report& report) { return to_text(report.json()); })
      .def("summary", [](const Report& report) { return to_text(report.summary()); })
      .def("files", [](const Report& report) { return to_dict(in_turn([&] { return report.files(); })); });
  py::class_<Computation, std::unique_ptr<Computation, DeleteInTurn>>(module, "Computation")
      .def("call", [](const Computation& computation, const std::vector<Array>& arguments) {
        Results results = in_turn([&] { return computation.call(arguments); });
        return std::pair(std::move(results.values), std::move(results.report));
      });
  py::class_<Transformer, std::unique_ptr<Transformer, DeleteInTurn>>(module, "Transformer")
      .def(py::init([](const std::string& arch, const std::map<std::string, std::string>& settings,
                       bool values, std::uint64_t seed, const Files& files) {
        const TransformerOptions options{arch, settings, values, seed, files};
        return in_turn([&] { return Transformer(options); });
      }))
      .def(
          "computation",
          [](Transformer& transformer, const std::vector<Op>& results, const std::vector<Op>& parameters) {
            return transformer.computation(results, parameters);
          },
          turn)
      .def(
          "initialize",
          [](Transformer& transformer, Control& control) {
            transformer.initialize(control.stop.get_token());
          },
          turn)
      .def("save_weights", &Transformer::save_weights, turn);
}

}  // namespace

PYBIND11_MODULE(_core, module) {
  module.attr("version") = TILESIM_VERSION;
  add_errors(module);
  add_commands(module);
  add_graphs(module);
  add_transformer(module);
}
