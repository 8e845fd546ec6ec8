# docker build -t topgan .
# docker run --rm --init --gpus=all --shm-size=1g --user="$(id -u):$(id -g)" -v "$PWD:/data" topgan train --data=photos

FROM nvidia/cuda:13.0.2-devel-ubuntu24.04 AS build
# No GPU is visible during a build, so by default it has code for each generation from the T4 on.
ARG CUDAARCHS
COPY . /src
RUN --mount=type=cache,target=/root/.cache \
    TOPGAN_CMAKE_FLAGS=-DTOPGAN_BENCH=OFF /src/run build && cmake --install /src/build --prefix /opt/topgan

# The installation brings its libraries, CUDA's among them. The container runtime brings the driver.
# Ubuntu 24.04's libheif is too old for photos from iOS 18.
FROM debian:13-slim
RUN apt-get update -qq \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends ca-certificates ffmpeg \
       libheif1 libheif-plugin-aomdec libheif-plugin-libde265 \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/topgan /opt/topgan
# The caches outlast the container: topgan's, the hub's, and what LibTorch and the driver compile.
ENV PATH=/opt/topgan/bin:$PATH XDG_CACHE_HOME=/data/.cache CUDA_CACHE_PATH=/data/.cache/nvidia \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
WORKDIR /data
ENTRYPOINT ["topgan"]
CMD ["--help"]
