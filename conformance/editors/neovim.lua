-- Runs the Neovim configurations of docs/editors.md, in a folder that has race.cl.
-- The second needs nvim-dap, in the folder that NVIM_DAP names.

local manual = table.concat(vim.fn.readfile(vim.env.ROOT .. "/docs/editors.md"), "\n")
local next_block = manual:gmatch("```lua\n(.-)```")

local function await(what, condition)
  assert(vim.wait(60000, condition, 20), "there is no " .. what)
  print("ok: " .. what)
end

local function problem(pattern)
  return vim.iter(vim.diagnostic.get(0)):find(function(it) return it.message:find(pattern) end)
end

assert(load(next_block()))()
vim.cmd("filetype on | edit race.cl")
vim.api.nvim_buf_set_lines(0, 1, 1, false, { "    missing = 1;" })
await("error in unsaved text", function() return (problem("missing") or {}).lnum == 1 end)
vim.api.nvim_buf_set_lines(0, 1, 2, false, {})
await("end to that error", function() return not problem("missing") end)

vim.system({ "oclemu", "run", "race.cl", "--global", "8" }):wait()
await("finding of a run", function() return (problem("tile") or {}).code == "data-race" end)
assert(problem("tile").user_data.lsp.relatedInformation[1].location.range.start.line == 2)

if vim.env.NVIM_DAP then
  vim.opt.runtimepath:append(vim.env.NVIM_DAP)
  assert(load(next_block()))()
  local dap = require("dap")
  vim.ui.select = function(configurations, _, choose) choose(configurations[1]) end
  local function is_at(line) return vim.tbl_get(dap.session() or {}, "current_frame", "line") == line end
  vim.api.nvim_win_set_cursor(0, { 2, 0 })
  dap.toggle_breakpoint()
  dap.continue()
  await("stop at a breakpoint", function() return is_at(2) end)
  dap.step_over()
  await("step", function() return is_at(3) end)
  local value
  dap.session():evaluate("id + 41", function(_, answer) value = answer.result end)
  await("value", function() return value == "41" end)
  dap.terminate()
  await("end of the session", function() return not dap.session() end)
end
