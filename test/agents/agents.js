// How to run each agent once, headless, with a mock model and no other traffic.
// Each takes what client_config printed and gives its files, variables and command.

const PROMPT = 'Ask the database.';

export const AGENTS = {
  'claude-code': (config, model) => ({
    files: { 'project/.mcp.json': config },
    env: {
      ANTHROPIC_BASE_URL: model,
      ANTHROPIC_API_KEY: 'mock',
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
      DISABLE_AUTOUPDATER: '1',
      DISABLE_ERROR_REPORTING: '1',
      DISABLE_TELEMETRY: '1',
      ENABLE_TOOL_SEARCH: 'false',
    },
    command: ['@anthropic-ai/claude-code/cli-wrapper.cjs', '--print', PROMPT,
      '--allowedTools', `mcp__${Object.keys(JSON.parse(config).mcpServers)}`],
  }),

  codex: (config, model) => ({
    files: {
      '.codex/config.toml': `
        model = "mock"
        model_provider = "mock"
        check_for_update_on_startup = false
        analytics.enabled = false
        feedback.enabled = false
        features = { apps = false, plugins = false }
        model_providers.mock = { name = "mock", base_url = "${model}/v1" }
        ${config}`,
    },
    command: ['@openai/codex/bin/codex.js', 'exec', '--skip-git-repo-check', PROMPT],
  }),

  'gemini-cli': (config, model) => ({
    files: {
      'project/.gemini/settings.json': config,
      '.gemini/settings.json': JSON.stringify({
        general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
        privacy: { usageStatisticsEnabled: false },
        security: { auth: { selectedType: 'gemini-api-key' } },
        telemetry: { enabled: false },
        tools: { useRipgrep: false },
      }),
    },
    env: { GOOGLE_GEMINI_BASE_URL: model, GEMINI_API_KEY: 'mock', GEMINI_CLI_TRUST_WORKSPACE: 'true' },
    command: ['@google/gemini-cli/bundle/gemini.js', '--model', 'gemini-2.5-flash', '--prompt', PROMPT,
      '--allowed-tools', `mcp_${Object.keys(JSON.parse(config).mcpServers)}_*`],
  }),
};
