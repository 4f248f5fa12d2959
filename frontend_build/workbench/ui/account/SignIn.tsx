import { useSignal } from "@preact/signals";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { oidcLoginUrl, PASSWORD_ROUTE } from "../../api/cloud.ts";
import type { LoginState } from "../../state/login.ts";
import { clearPageUrl, returnUrl } from "../browser/location.ts";
import { useWorkbench } from "../context.ts";
import { lookUp, strings } from "../i18n/index.ts";
import { Brand } from "../parts/Brand.tsx";
import { Button } from "../parts/Button.tsx";
import { submitHandler } from "../parts/Fields.tsx";
import { Icon } from "../parts/Icon.tsx";
import { FailureNotice, Notice } from "../parts/Notice.tsx";
import { useAction } from "../parts/useAction.ts";
import { StatusBar } from "../shell/StatusBar.tsx";

type Props = Omit<Extract<LoginState, { phase: "anonymous" }>, "phase">;

export function SignIn({ why, oidc }: Props) {
  const { login } = useWorkbench();
  const t = strings.value.signIn;
  const [query] = useState(() => new URLSearchParams(location.search));
  const authError = query.get("authError");
  const fallback = useSignal(
    !oidc || query.get("login") === "password" || authError === "invalid_credentials",
  );
  const returnTo = returnUrl();
  const signOut = login.lastSignOut.value;
  const leaveFor = login.leaveFor.value;

  useLayoutEffect(() => {
    if (why === "signed-out") clearPageUrl();
    // Do not redirect after a sign-in error, which would cause a redirect loop.
    const wanted = oidc && why === "arrived" && !authError && !fallback.peek();
    if (wanted && login.mayRedirect()) location.replace(oidcLoginUrl(returnUrl()));
  }, [why, oidc, authError, fallback, login]);

  // This must run after the effect above has cleared the URL, so that Back from the provider shows nothing of
  // the last user.
  useLayoutEffect(() => {
    if (!leaveFor) return;
    login.leaveFor.value = null;
    location.assign(leaveFor);
  }, [leaveFor, login]);

  return (
    <div class="gate">
      <main class="sign-in stack">
        <Brand />
        <h1>{t.title}</h1>
        {why === "expired" && (
          <Notice tone="warn" title={t.expired} text={t.expiredText} code="expired" urgent />
        )}
        {signOut && <SignedOut oidc={oidc} endSessionUrl={signOut.endSessionUrl} />}
        {authError && (
          <Notice tone="bad" title={lookUp(t.errors, authError) ?? t.errors.oidc_failed} urgent />
        )}
        {oidc && (
          <a class="button solid sso" href={oidcLoginUrl(returnTo, signOut !== null)}>
            {t.oidc}
          </a>
        )}
        {fallback.value ? (
          <PasswordForm returnTo={returnTo} primary={!oidc} />
        ) : (
          <Button look="quiet" onClick={() => (fallback.value = true)}>
            {t.usePassword}
          </Button>
        )}
        <p class="gate-pods faint" data-pods-blocker="unauthenticated">
          <Icon name="chip" />
          {t.podsBlocked}
        </p>
      </main>
      <StatusBar />
    </div>
  );
}

/**
 * The identity provider does not report whether the user confirmed its sign-out, so this never claims that
 * the provider's login has ended.
 */
function SignedOut({ oidc, endSessionUrl }: { oidc: boolean; endSessionUrl: string | null }) {
  const t = strings.value.signIn;
  const text = endSessionUrl ? t.providerAsked : oidc ? t.providerNotAsked : undefined;
  return (
    <Notice tone="plain" title={t.signedOut} text={text} code="signed_out">
      {endSessionUrl && <a href={endSessionUrl}>{t.providerSignOut}</a>}
    </Notice>
  );
}

/** The form uses POST, so the password cannot end up in a URL even if no script handles the submit. */
function PasswordForm({ returnTo, primary }: { returnTo: string; primary: boolean }) {
  const { login } = useWorkbench();
  const { busy, failure, run } = useAction();
  const username = useRef<HTMLInputElement>(null);
  const t = strings.value.signIn;
  useLayoutEffect(() => username.current?.focus(), []);

  const submit = submitHandler((field) =>
    run(() => login.signIn(field("username").trim(), field("password"))),
  );

  return (
    <form id="login-form" class="stack" method="post" action={PASSWORD_ROUTE} onSubmit={submit}>
      <input type="hidden" name="returnTo" value={returnTo} />
      <label class="field">
        <span>{t.username}</span>
        <input
          ref={username}
          class="input"
          name="username"
          autocomplete="username"
          autocapitalize="none"
          required
        />
      </label>
      <label class="field">
        <span>{t.password}</span>
        <input class="input" name="password" type="password" autocomplete="current-password" required />
      </label>
      {failure.value?.httpStatus === 401 ? (
        <Notice tone="bad" title={t.errors.invalid_credentials} code={failure.value.code} urgent />
      ) : (
        failure.value && <FailureNotice failure={failure.value} urgent />
      )}
      <Button type="submit" look={primary ? "solid" : ""} aria-busy={busy.value}>
        {t.submit}
      </Button>
    </form>
  );
}
