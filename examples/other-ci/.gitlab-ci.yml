# helmbot's command line in GitLab CI. Any system that can pass a file between jobs works the same way.
#
# Variables to define: HELMBOT_IMAGE, an image built from helmbot's Dockerfile; KUBECONFIG, of type
# File; and HELMBOT_SECRET_DB_PASSWORD, protected and limited to the environment "production".
default:
  image:
    name: $HELMBOT_IMAGE
    entrypoint: [""]

stages: [plan, apply]

plan:
  stage: plan
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - helmbot plan --save plan.json
  artifacts:
    paths: [plan.json]  # holds no secret

# Applies exactly the saved plan. It refuses if the inputs or the deployed revisions have moved since.
apply:
  stage: apply
  needs: [plan]
  environment: production
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      when: manual
  script:
    - helmbot apply --plan plan.json
