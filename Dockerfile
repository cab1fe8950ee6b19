FROM python:3.13-slim

ENV PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source

# The dependencies get a layer of their own, so that a change to the source rebuilds in seconds.
COPY pyproject.toml constraints.txt ./
RUN python -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")' \
      > requirements.txt \
 && pip install --quiet --constraint constraints.txt --requirement requirements.txt
COPY . .
RUN pip install --quiet --no-deps . \
 && useradd --uid 10001 --no-create-home halocline \
 && install --directory --owner halocline /data

USER 10001
WORKDIR /data
ENV HALOCLINE_DATA_DIR=/data
ENTRYPOINT ["halocline"]
CMD ["--help"]
