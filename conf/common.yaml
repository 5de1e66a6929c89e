# The Hydra settings of every command.
hydra:
  run:
    # With microseconds, so that runs started together do not share a directory.
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
  sweep:
    dir: multirun/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
  output_subdir: null # The job writes .hydra/ itself, with secrets redacted.
  callbacks:
    secrets:
      _target_: thinc_humor.harness.launch.RedactSecrets
  job_logging:
    handlers:
      file:
        mode: w # An output directory holds one run.
        encoding: utf-8
    formatters:
      simple:
        format: "%(message)s"
    root:
      level: WARNING
    loggers:
      thinc_humor:
        level: INFO
