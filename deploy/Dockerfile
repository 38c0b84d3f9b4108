# From the repository's root: docker build -f deploy/Dockerfile -t gapwatch:0.1.0 .
FROM python:3.11-slim AS build
# For Avro, Protobuf or the faster client: --build-arg EXTRAS="[registry,librdkafka]"
ARG EXTRAS=""
WORKDIR /src
COPY pyproject.toml requirements.txt README.md LICENSE ./
COPY monitor monitor
COPY grafana/dashboards grafana/dashboards
RUN python -m venv /opt/gapwatch \
    && /opt/gapwatch/bin/pip install --no-cache-dir --constraint requirements.txt ".${EXTRAS}"

FROM python:3.11-slim
COPY --from=build /opt/gapwatch /opt/gapwatch
RUN useradd --uid 10001 --no-create-home --home-dir /var/lib/gapwatch gapwatch \
    && install -d -o gapwatch -g gapwatch -m 700 /var/lib/gapwatch
# The state has a folder of its own in the volume, whose root may belong to someone else.
ENV PATH=/opt/gapwatch/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    GAPWATCH_HTTP__HOST=0.0.0.0 \
    GAPWATCH_STATE_DIR=/var/lib/gapwatch/state
USER 10001
VOLUME /var/lib/gapwatch
EXPOSE 9817
ENTRYPOINT ["gapwatch"]
CMD ["run", "--config", "/etc/gapwatch/gapwatch.yaml"]
