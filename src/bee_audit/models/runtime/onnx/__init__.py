"""The fast path on a CPU: models rewritten as int8 graphs for ONNX Runtime.

The graphs are built by hand because the library route (torch.onnx.export, then ONNX Runtime's optimiser and dynamic
quantiser) is over 20% slower at the accuracy that `Network.tolerance` requires, a mean cosine of 0.995 for texts.
benchmarks/onnx_export.py measured this with MiniLM on an AVX2 CPU, where the optimiser did not fuse attention:

    graph                                        CPU time   cosine with float32   least cosine, alone and batched
    hand-built int8                              1.45 s     0.9963                1.0000
    library int8                                 +4%        0.9930                0.9864
    library int8, except feed-forward outputs    +25%       0.9968                0.9910
    library float32                              +67%       1.0000                1.0000

The library's quantiser uses one scale for a whole batch, so a cached embedding would depend on its batch.
"""
