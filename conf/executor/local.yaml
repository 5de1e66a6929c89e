_target_: thinc_humor.tools.executor.Executor
