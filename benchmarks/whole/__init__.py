"""Whole kernels, most of them from examples/, beside a copy, torch, Triton and CUB."""
