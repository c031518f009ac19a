"""The source of tuned_matmuls.py. `codegen.ttnn_calls.joining` joins these modules into that one file.

They run under the model's Python, 3.10 or later, and need only ttnn. The tuner never imports them. Since they end up
in one namespace, each top-level name is used once, and is imported from its module by that name.
"""
