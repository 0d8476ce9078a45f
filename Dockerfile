FROM python:3.11-slim AS build
WORKDIR /src
COPY pyproject.toml requirements.txt ./
COPY orchestrator orchestrator
# As constraints, the pins give the versions that were tested without adding the tools that test them.
RUN python -m venv --without-pip /opt/unwind \
    && python -m pip --python /opt/unwind/bin/python install --no-cache-dir --constraint requirements.txt .

FROM python:3.11-slim
COPY --from=build /opt/unwind /opt/unwind
ENV PATH=/opt/unwind/bin:$PATH
# A number, so that Kubernetes can verify runAsNonRoot.
USER 65532:65532
EXPOSE 8080 9443
ENTRYPOINT ["unwind"]
CMD ["serve", "--listen", ":8080"]
