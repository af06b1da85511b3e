FROM python:3.11-slim

RUN useradd --create-home --uid 1000 trifact

COPY pyproject.toml constraints.txt README.md /src/
COPY core /src/core
COPY worker /src/worker
COPY service /src/service
RUN pip install --no-cache-dir --constraint /src/constraints.txt /src && rm -r /src

USER trifact
WORKDIR /home/trifact
ENTRYPOINT ["trifact"]
