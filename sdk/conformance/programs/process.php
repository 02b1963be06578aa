<?php

// The process that the suite expects of every SDK. SHAPE chooses what it does.

declare(strict_types=1);

require __DIR__ . '/../../php/autoload.php';

$shape = getenv('SHAPE');
$process = new Drover\Process();
$note = static fn ($event) => file_put_contents('events', "{$event}\n", FILE_APPEND);

$process->onStop(static fn () => $note('stop'));
$process->onShutdown(static fn () => $note('shutdown'));
$process->onError(static fn ($error) => $note("error:{$error->getMessage()}"));
if ($shape !== 'deaf') {
    $process->onMessage(static fn ($message) => $message === 'throw'
        ? throw new RuntimeException('bad-message')
        : ['name' => $process->name, 'index' => $process->index, 'args' => $process->args, 'message' => $message]);
}

$tick = static function () use ($process, $note) {
    static $ticks = 0;
    $note('tick-' . ++$ticks);
    if ($ticks === 3) {
        $process->cancel('ticker');
    }
    throw new RuntimeException('bad-tick');
};

if ($shape === 'timers') {
    $process->every(0.01, static fn () => $note('replaced'), name: 'ticker');
    $process->every(0.01, $tick, name: 'ticker');
    $process->cancel($process->after(0, static fn () => $note('cancelled')));
    $process->after(0, static fn () => $note('once'));
} elseif ($shape === 'exit') {
    $process->after(0, static fn () => exit(3));
}

if ($shape === 'sleep') {
    while ($process->running()) {
        $note('sleeping');
        $note('woke:' . (int) $process->sleep(3600));
    }
} else {
    $process->run();
}
