FROM python:3.13-slim-trixie

# The client's version must be at least the server's in compose.yaml, or pg_dump refuses.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap git openssh-client postgresql-client tini \
    && rm -rf /var/lib/apt/lists/*

RUN --mount=target=/source \
    pip install --no-cache-dir --constraint /source/constraints.txt /source

RUN useradd --create-home autoplatform && install -d -o autoplatform -m 700 /data
USER autoplatform
WORKDIR /home/autoplatform
ENV AUTOPLATFORM_HOME=/data AUTOPLATFORM_LOG_FORMAT=json
VOLUME /data
EXPOSE 8000

ENTRYPOINT ["tini", "--", "autoplatform"]
CMD ["serve", "--host", "0.0.0.0"]
