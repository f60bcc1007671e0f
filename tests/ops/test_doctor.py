from tests.support.model import ScriptedModel
from tests.support.processes import free_port


def test_a_new_home_is_healthy_and_is_told_what_it_lacks(home):
    shown = home.output("doctor")
    assert "ok     database: SQLite" in shown and "OPENAI_API_KEY" in shown and "autoplatform serve" in shown


def test_an_unreachable_database_fails_after_the_other_checks(home):
    done = home.command("doctor", DATABASE_URL=f"postgresql://127.0.0.1:{free_port()}/absent")
    assert (done.returncode, done.stderr) == (1, "")
    assert "ok     git" in done.stdout and "FAILED database" in done.stdout and "DATABASE_URL" in done.stdout


def test_an_old_git_fails(home, tmp_path):
    (tmp_path / "git").write_text("#!/bin/sh\necho git version 2.34.1\n")
    (tmp_path / "git").chmod(0o755)
    assert "FAILED git: git version 2.34.1 is too old" in home.command("doctor", PATH=f"{tmp_path}:/usr/bin").stdout


def test_each_provider_is_tried_without_spending_tokens(home):
    model = ScriptedModel("unused")
    home.python(
        "from runs.models import Provider\n"
        f"Provider.objects.create(name='good', model='scripted', base_url='{model.url}')\n"
        f"Provider.objects.create(name='keyless', model='scripted', base_url='{model.url}', api_key_env='UNSET_KEY')"
    )
    done = home.command("doctor", OPENAI_BASE_URL=model.url)
    model.close()
    assert done.returncode == 1 and model.prompts == []
    assert "ok     provider good" in done.stdout
    assert "FAILED provider keyless: UNSET_KEY" in done.stdout
    assert "FAILED provider default: No model is named" in done.stdout
