FROM python:3.13-slim-bookworm AS build
RUN python -m venv /opt/jobdeck
COPY . /src
RUN /opt/jobdeck/bin/pip install --no-cache-dir --constraint /src/constraints.txt /src

FROM python:3.13-slim-bookworm
# ssh-keygen reads known_hosts.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends openssh-client \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home jobdeck \
    && install -d -o jobdeck -g jobdeck -m 700 /var/lib/jobdeck
COPY --from=build /opt/jobdeck /opt/jobdeck
ENV PATH=/opt/jobdeck/bin:$PATH JOBDECK_DATA_DIR=/var/lib/jobdeck
USER 10001
EXPOSE 8642
CMD ["jobdeck", "web", "--host", "0.0.0.0"]
