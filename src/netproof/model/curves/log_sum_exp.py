"""`z` itself, which is an exact LogSoftmax or ReduceLogSumExp. In binary32 it adds the error of
the powers and of the logarithm. The reader adds the roundings, which depend on the length."""

from netproof.model.curves.identity import Identity


class LogSumExp(Identity):
    name, wording = "log_sum_exp", "the rounding of a logarithm of summed powers"
    short_name = "log-softmax"
    is_approximated, error_scale = True, (2.0, 1.0, 0.0)


CURVE = LogSumExp()
