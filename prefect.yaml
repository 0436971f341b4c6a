# `nqtm up` applies this file with the schedules of nqtm.toml. `prefect deploy --all` applies it as it stands.
name: nqtm

# The flows are installed with the package, so there is no code to fetch.
pull: []

definitions:
  work_pool: &work_pool
    name: nqtm
    job_variables:
      env:
        NQTM_DEPLOYED_FROM: "{{ $PWD }}"
        # A run that is silent for 90 s is taken for crashed, and by default it would beat every 180 s.
        PREFECT_FLOWS_HEARTBEAT_FREQUENCY: "30"

# A limit of 1 queues further runs. Cancelling them would also cancel a run that a person starts.
deployments:
  - name: full-pipeline
    entrypoint: nqtm.flows.pipeline.full_pipeline
    work_pool: *work_pool
    concurrency_limit: 1
    parameters:
      workspace: "{{ $NQTM_WORKSPACE }}"
    schedules:
      - cron: "0 6 * * *"
        timezone: UTC

  - name: poll
    entrypoint: nqtm.flows.polling.poll
    work_pool: *work_pool
    concurrency_limit: 1
    parameters:
      workspace: "{{ $NQTM_WORKSPACE }}"
    schedules:
      - cron: "*/15 * * * *"
        timezone: UTC

  - name: gc
    entrypoint: nqtm.flows.collection.gc
    work_pool: *work_pool
    concurrency_limit: 1
    parameters:
      workspace: "{{ $NQTM_WORKSPACE }}"
    schedules:
      - cron: "30 5 * * *"
        timezone: UTC
