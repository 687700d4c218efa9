# Any Linux image with Python 3.11 or later and its venv module will do.
ARG BASE=python:3.11-slim

# To build with no network, pass `--build-context wheels=FOLDER --build-arg PIP_NO_INDEX=1`.
FROM ${BASE} AS wheels

# A stage of its own, so that only a change of dependencies rebuilds their layer.
FROM ${BASE} AS requirements
COPY pyproject.toml constraints.txt /
RUN python3 -c "import tomllib; [*map(print, tomllib.load(open('/pyproject.toml', 'rb'))['project']['dependencies'])]" \
    > /requirements.txt

FROM ${BASE} AS dependencies
ARG PIP_NO_INDEX=0
ENV PATH=/opt/trialyard/bin:$PATH
COPY --from=requirements /requirements.txt /constraints.txt /opt/
# A Ray head asks three cloud metadata addresses where it is, unless its home has ray_bootstrap_config.yaml.
RUN --mount=type=bind,from=wheels,target=/wheels \
    python3 -m venv /opt/trialyard \
    && pip install --quiet --no-cache-dir --find-links /wheels -r /opt/requirements.txt -c /opt/constraints.txt \
    && mkdir /home/trialyard && echo '{}' > /home/trialyard/ray_bootstrap_config.yaml

FROM dependencies AS package
ARG PIP_NO_INDEX=0
COPY . /source
RUN --mount=type=bind,from=wheels,target=/wheels \
    pip install --quiet --no-cache-dir --find-links /wheels --no-deps --no-warn-script-location --prefix /package /source

FROM dependencies
COPY --from=package /package /opt/trialyard
ENV HOME=/home/trialyard RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=off PYTHONUNBUFFERED=1
USER 1000
WORKDIR /tmp
CMD ["trialyard", "--help"]
