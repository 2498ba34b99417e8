# Paste this at https://api.slack.com/apps: Create New App, From a manifest. docs/guides/slack.md has the steps.
display_information:
  name: Countersign
  description: Approve or reject what AI agents ask to do
  background_color: '#1f2937'
features:
  bot_user:
    display_name: Countersign
    always_online: false
oauth_config:
  scopes:
    bot:
      - chat:write
settings:
  interactivity:
    is_enabled: true
    # For signed HTTP, set socket_mode_enabled to false and add:
    # request_url: https://gate.example.com/slack/events
  socket_mode_enabled: true
  org_deploy_enabled: false
  token_rotation_enabled: false
