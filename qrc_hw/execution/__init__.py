"""From a model and its input to a trace: the plan, the engines, and the estimates from shots."""
