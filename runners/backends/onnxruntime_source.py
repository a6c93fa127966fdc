"""Where onnxruntime's errors and optimizers are in its repository."""

from __future__ import annotations

from runners.backends import release
from runners.spec import SourceRepository

# Under onnxruntime/core/optimizer, each with the optimizers that it defines.
FILES = {
    "attention_fusion": "AttentionFusion",
    "bias_dropout_fusion": "BiasDropoutFusion",
    "bias_gelu_fusion": "BiasGeluFusion",
    "bias_skip_layer_norm_fusion": "BiasSkipLayerNormFusion",
    "bias_softmax_fusion": "BiasSoftmaxFusion",
    "cast_chain_elimination": "CastChainElimination",
    "cast_elimination": "CastElimination",
    "common_subexpression_elimination": "CommonSubexpressionElimination",
    "constant_folding": "ConstantFolding",
    "constant_sharing": "ConstantSharing",
    "conv_activation_fusion": "ConvActivationFusion",
    "conv_add_act_fusion": "ConvAddActivationFusion",
    "conv_add_fusion": "ConvAddFusion",
    "conv_bn_fusion": "ConvBNFusion",
    "conv_mul_fusion": "ConvMulFusion",
    "div_mul_fusion": "DivMulFusion",
    "double_qdq_pairs_remover": "DoubleQDQPairsRemover",
    "dq_matmulnbits_fusion": "DQMatMulNBitsFusion",
    "dropout_elimination": "EliminateDropout",
    "dynamic_quantize_matmul_fusion": "DynamicQuantizeMatMulFusion",
    "embed_layer_norm_fusion": "EmbedLayerNormFusion",
    "expand_elimination": "ExpandElimination",
    "fast_gelu_fusion": "FastGeluFusion",
    "fuse_initializers_transformer": "FuseFp16InitializerToFp32NodeTransformer",
    "gather_fusion": "GatherToSliceFusion GatherSliceToSplitFusion",
    "gelu_approximation": "GeluApproximation",
    "gelu_fusion": "GeluFusion GeluFusionL1 GeluFusionL2",
    "gemm_activation_fusion": "GemmActivationFusion",
    "gemm_sum_fusion": "GemmSumFusion",
    "gemm_transpose_fusion": "GemmTransposeFusion",
    "group_query_attention_fusion": "GroupQueryAttentionFusion",
    "group_query_attention_pre_norm_fusion": "GroupQueryAttentionPreNormFusion",
    "identity_elimination": "EliminateIdentity",
    "label_encoder_fusion": "LabelEncoderFusion",
    "layer_norm_fusion": "LayerNormFusion LayerNormFusionL1 LayerNormFusionL2 SimplifiedLayerNormFusion",
    "matmul_activation_fusion": "MatMulActivationFusion",
    "matmul_add_fusion": "MatMulAddFusion",
    "matmul_bn_fusion": "MatMul_BatchNormalization_Fusion",
    "matmul_integer_to_float": "MatMulIntegerToFloatFusion",
    "matmul_nbits_fusion": "MatMulNBitsFusion",
    "matmul_nbits_mlp_fusion": "MatMulNBitsMlpFusion",
    "matmul_nbits_qkv_fusion": "MatMulNBitsQkvFusion",
    "matmul_nbits_qlora_fusion": "MatMulNBitsQLoRAFusion",
    "matmul_scale_fusion": "MatMulScaleFusion",
    "matmul_transpose_fusion": "MatmulTransposeFusion",
    "nchwc_transformer": "NchwcTransformer",
    "nhwc_transformer": "NhwcTransformer",
    "noop_elimination": "NoopElimination",
    "not_where_fusion": "NotWhereFusion",
    "pad_fusion": "Pad_Fusion",
    "pre_shape_node_elimination": "PreShapeNodeElimination",
    "qdq_transformer/avx2_weight_s8_to_u8": "Avx2WeightS8ToU8Transformer",
    "qdq_transformer/clip_quantizelinear": "ClipQuantRewrite",
    "qdq_transformer/qdq_final_cleanup": "QDQFinalCleanupTransformer",
    "qdq_transformer/qdq_propagation": "QDQPropagationTransformer",
    "qdq_transformer/qdq_s8_to_u8": "QDQS8ToU8Transformer",
    "qdq_transformer/relu_quantizelinear": "ReluQuantRewrite",
    "qdq_transformer/selectors_actions/qdq_selector_action_transformer": "QDQSelectorActionTransformer",
    "qdq_transformer/weight_bias_quantization": "WeightBiasQuantization",
    "qdq_transformer/where_dummy_dq": "WhereDummyDq",
    "quick_gelu_fusion": "QuickGeluFusion",
    "relu_clip_fusion": "FuseReluClip",
    "reshape_fusion": "ReshapeFusion",
    "skip_layer_norm_fusion": "SkipLayerNormFusion",
    "slice_concat_to_space_to_depth_fusion": "SliceConcatToSpaceToDepthFusion",
    "slice_elimination": "EliminateSlice",
    "swiglu_fusion": "SwiGluFusion",
    "transpose_optimizer": "TransposeOptimizer TransposeOptimizer_CPUExecutionProvider",
    "unsqueeze_elimination": "UnsqueezeElimination",
}


def optimizer_file(name: str, version: str) -> str | None:
    stem = next((stem for stem, names in FILES.items() if name in names.split()), None)
    if stem == "transpose_optimizer" and release(version) < (1, 16):
        stem = "transpose_optimizer/ort_transpose_optimizer"
    if name == "GatherSliceToSplitFusion" and release(version) < (1, 18):  # It was then being moved.
        return None
    return stem and f"onnxruntime/core/optimizer/{stem}.cc"


REPOSITORY = SourceRepository(
    files_at=lambda version: f"https://github.com/microsoft/onnxruntime/blob/v{version}/",
    paths={
        r".*?/((include/)?onnxruntime/(core|contrib_ops)/.+\.(cc|h|cu|cuh|mm))": r"\1",
        # Its sessions' own Python only passes on what native code raised.
        r"onnxruntime/((quantization|transformers)/.+\.py)": r"onnxruntime/python/tools/\1",
    },
    optimizer_file=optimizer_file,
    op_tester=True,
)
