# The manifest of Pawl's Slack app. Put your own host name in `request_url`.
display_information:
  name: Pawl
  description: Asks for approval of what agents do
features:
  bot_user:
    display_name: Pawl
oauth_config:
  scopes:
    bot:
      - chat:write
settings:
  interactivity:
    is_enabled: true
    request_url: https://pawl.example.com/slack/interactions
