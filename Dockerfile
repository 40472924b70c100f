FROM python:3.15-slim

# An index that has a smaller build of torch. See docs/install.md.
ARG TORCH_INDEX=""

WORKDIR /src
COPY requirements.txt .
RUN pip install --no-cache-dir --constraint requirements.txt ${TORCH_INDEX:+--index-url "$TORCH_INDEX" --no-deps} torch
COPY pyproject.toml README.md LICENSE ./
COPY grape_core grape_core
COPY service service
COPY client client
COPY migrations migrations
RUN pip install --no-cache-dir --constraint requirements.txt .

RUN useradd --uid 10001 grape && install -d -o grape /data
USER grape
WORKDIR /data
VOLUME /data
ENV GRAPE_HOST=0.0.0.0 GRAPE_DATABASE=sqlite:////data/grape.db
EXPOSE 8000
HEALTHCHECK --start-period=60s CMD ["grape", "health"]
CMD ["grape", "serve"]
