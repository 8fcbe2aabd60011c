"""Where the file store keeps each part of a run, from the run's folder."""

RUN = "meta.yaml"
EXPERIMENT = "../meta.yaml"
#: These two hold a file for each key. A slash in a key makes a folder.
METRICS = "metrics/"
PARAMS = "params/"
#: In old versions, only this tag has the run's name.
RUN_NAME = "tags/mlflow.runName"
#: The id of the run that this one is nested in.
PARENT = "tags/mlflow.parentRunId"
