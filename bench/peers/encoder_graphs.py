"""Writes a fine-tuned BERT tagger of plait's for ONNX Runtime and OpenVINO, in float32 and in int8.

A graph takes the pieces of sentences of one length, so it needs no mask. It gives the scores of the tags at
each piece, and those of the intents.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import nncf
import numpy as np
import onnx
import openvino
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import quantize_dynamic
from safetensors.numpy import load_file
from tokenizers import Tokenizer

CONTRIB = "com.microsoft"


class Graph:
    """In ONNX's standard operators, which OpenVINO fuses by itself."""

    def __init__(self, weights: dict[str, NDArray[np.float32]], config: dict[str, Any]) -> None:
        self.weights, self.layers = weights, config["num_hidden_layers"]
        self.width, self.heads = config["hidden_size"], config["num_attention_heads"]
        self.epsilon = config["layer_norm_eps"]
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def constant(self, value: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"constant{len(self.constants)}"))
        return str(self.constants[-1].name)

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """An input is the name of an earlier result, or a constant's value."""
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        result = f"{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [result], result, **attributes))
        return result

    def product(self, x: str, name: str) -> str:
        return self("MatMul", x, self.weights[f"{name}.weight"])

    def dense(self, x: str, name: str) -> str:
        return self("Add", self.product(x, name), self.weights[f"{name}.bias"])

    def norm(self, x: str, name: str) -> str:
        scale, bias = self.weights[f"{name}.scale"], self.weights[f"{name}.bias"]
        return self("LayerNormalization", x, scale, bias, epsilon=self.epsilon)

    def attention(self, x: str, name: str) -> str:
        depth = self.width // self.heads
        weights, biases = (np.split(self.weights[f"{name}.{part}"], 3, -1) for part in ("weight", "bias"))
        orders = [0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]
        parts = []
        for weight, bias, order in zip(weights, biases, orders, strict=True):
            by_head = self("Reshape", self("Add", self("MatMul", x, weight), bias), [0, 0, self.heads, depth])
            parts.append(self("Transpose", by_head, perm=order))
        queries, keys, values = parts
        shares = self("Softmax", self("Mul", self("MatMul", queries, keys), np.float32(depth**-0.5)))
        mixed = self("Transpose", self("MatMul", shares, values), perm=orders[0])
        return self("Reshape", mixed, [0, 0, self.width])

    def gelu_of_dense(self, x: str, name: str) -> str:
        return self("Gelu", self.dense(x, name))

    def residual(self, skipped: str, x: str, dense: str, norm: str) -> str:
        return self.norm(self("Add", self.dense(x, dense), skipped), norm)

    def body(self, pieces: str) -> str:
        length = self("Shape", pieces, start=1)
        positions = self("Slice", self.weights["encoder.positions.table"], [0], length)
        x = self("Add", self("Gather", self.weights["encoder.pieces.table"], pieces), positions)
        x = self.norm(x, "encoder.norm")
        for layer in (f"encoder.layers.{index}" for index in range(self.layers)):
            mixed = self.attention(x, f"{layer}.attention.input")
            x = self.residual(x, mixed, f"{layer}.attention.output", f"{layer}.attention_norm")
            inner = self.gelu_of_dense(x, f"{layer}.inner")
            x = self.residual(x, inner, f"{layer}.output", f"{layer}.output_norm")
        return x

    def save(self, file: Path) -> None:
        x, centroids = self.body("pieces"), self.weights["intents.centroids"]
        mean = self("ReduceMean", x, [1], keepdims=0)
        results = {
            self.dense(x, "slots"): ["batch", "length", "tags"],
            self("MatMul", mean, centroids / np.linalg.norm(centroids, axis=0)): ["batch", "intents"],
        }
        inputs = [helper.make_tensor_value_info("pieces", TensorProto.INT64, ["batch", "length"])]
        outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, to) for name, to in results.items()]
        graph = helper.make_graph(self.nodes, "tagger", inputs, outputs, self.constants)
        versions = [helper.make_opsetid("", 20), helper.make_opsetid(CONTRIB, 1)]
        onnx.save(helper.make_model(graph, opset_imports=versions, ir_version=9), file)


class FusedGraph(Graph):
    """In the operators that ONNX Runtime's transformer optimizer aims at. Whether that tool finds them
    depends on the exporter's version, and a fusion that it missed would slow the peer unnoticed."""

    def attention(self, x: str, name: str) -> str:
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return self("Attention", x, weight, bias, num_heads=self.heads, domain=CONTRIB)

    def gelu_of_dense(self, x: str, name: str) -> str:
        return self("BiasGelu", self.product(x, name), self.weights[f"{name}.bias"], domain=CONTRIB)

    def residual(self, skipped: str, x: str, dense: str, norm: str) -> str:
        rest = (self.weights[name] for name in (f"{norm}.scale", f"{norm}.bias", f"{dense}.bias"))
        x = self.product(x, dense)
        return self("SkipLayerNormalization", x, skipped, *rest, epsilon=self.epsilon, domain=CONTRIB)


def write_for_onnxruntime(graph: FusedGraph, folder: Path) -> None:
    graph.save(folder / "float32.onnx")
    quantize_dynamic(
        folder / "float32.onnx",
        folder / "int8.onnx",
        op_types_to_quantize=["Attention", "MatMul"],
        per_channel=True,
        extra_options={"DefaultTensorType": TensorProto.FLOAT},
    )


def write_for_openvino(graph: Graph, samples: list[NDArray[np.int64]], folder: Path) -> None:
    graph.save(folder / "standard.onnx")
    model = openvino.Core().read_model(folder / "standard.onnx")
    openvino.save_model(model, folder / "float32.xml", compress_to_fp16=False)
    small = nncf.quantize(
        model, nncf.Dataset(samples), model_type=nncf.ModelType.TRANSFORMER, subset_size=len(samples)
    )
    openvino.save_model(small, folder / "int8.xml", compress_to_fp16=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("encoder", help="the name on the hub of the encoder that was fine-tuned")
    parser.add_argument("calibration", type=Path, help="a sentence on each line")
    parser.add_argument("out", type=Path, help="a folder")
    arguments = parser.parse_args()
    weights = load_file(next(arguments.model.glob("weights-*.safetensors")))
    config = json.loads(Path(hf_hub_download(arguments.encoder, "config.json")).read_text())
    tokenizer = Tokenizer.from_file(hf_hub_download(arguments.encoder, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.save(str(arguments.out / "tokenizer.json"))
    np.save(arguments.out / "transitions.npy", weights["slots.head.crf.transitions"])
    labels = next(arguments.model.glob("vocabularies-*.json")).read_text("utf-8")
    (arguments.out / "labels.json").write_text(labels, "utf-8")
    lines = arguments.calibration.read_text("utf-8").splitlines()
    samples = [np.array([each.ids]) for each in tokenizer.encode_batch(lines)]
    write_for_onnxruntime(FusedGraph(weights, config), arguments.out)
    write_for_openvino(Graph(weights, config), samples, arguments.out)


if __name__ == "__main__":
    main()
